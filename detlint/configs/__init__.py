"""Reads YAML configurations and launch files, without running anything."""
