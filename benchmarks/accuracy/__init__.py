"""Stream accuracy beside River, implicit ALS and EASE, and with each of our signals switched off."""
