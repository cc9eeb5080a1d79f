"""The product beside its peers: the same data, the same run, one thread each."""
