"""Generators, their seeds, and the draws from them."""
