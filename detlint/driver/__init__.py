"""Which entries to run, in which process, and how their findings merge."""
