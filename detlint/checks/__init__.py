"""A short module for each rule: facts in, faults out."""
