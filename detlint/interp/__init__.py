"""Python's semantics. What a library's calls mean is left to the domains."""
