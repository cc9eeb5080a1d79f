"""Ingest, re-cluster and score, as steps over a store."""
