"""Measuring recommenders: stream replay and cross-validation."""
