"""Where state lives: one protocol, with memory and Redis behind it."""
