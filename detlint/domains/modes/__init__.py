"""Models, their layers, and their train or eval mode."""
