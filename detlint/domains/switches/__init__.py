"""Determinism switches and environment variables."""
