"""The neighbours toolbox: prepare features, measure distances, search, and score what was found."""
