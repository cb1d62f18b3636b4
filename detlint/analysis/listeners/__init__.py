"""Trackers of switches, seeds and data order. Each module may name a `LISTENER` class."""
