"""Starts and supervises runs of the user's code, and turns what they show into findings."""
