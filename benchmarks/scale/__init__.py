"""Large synthetic streams through the real pipeline, beside ML-1M."""
