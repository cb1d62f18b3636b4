"""What a run covers: roots, configuration, discovery and the torch version."""
