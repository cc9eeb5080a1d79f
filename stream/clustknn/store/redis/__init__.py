"""State in Redis. A shard's keys share a hash tag, so the same code runs on one server and on a cluster."""
