"""Compares what two runs print and write: for `--compare-results` and `--compare-runs`."""
