"""Stream evaluation: go through ratings in time order, and ask about each before it is learnt."""

SAMPLE = 25_000
"""How many events are scored by default."""
