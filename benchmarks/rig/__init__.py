"""What the speed and scale benchmarks share: a real pipeline, events for it, and tables of results."""
