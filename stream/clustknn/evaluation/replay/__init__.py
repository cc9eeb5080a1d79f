"""Stream evaluation: go through ratings in time order, and ask about each before it is learnt."""
