"""A linter for ML code that gives different answers on different runs."""
