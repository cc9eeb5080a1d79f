"""The read-only HTTP API. One thread speaks HTTP, and another owns the model and the link to Redis."""
