"""Ratings from files, from MovieLens and from a seeded generator."""
