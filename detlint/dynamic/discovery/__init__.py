"""Turns what a run saw by itself into findings. `observer.confirming.discovery` does the seeing."""
