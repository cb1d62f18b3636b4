"""Bytes to text: files, notebooks and their magics."""
