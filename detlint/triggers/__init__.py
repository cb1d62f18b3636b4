"""Chooses, from words alone, the code that is worth parsing. It may only save time."""
