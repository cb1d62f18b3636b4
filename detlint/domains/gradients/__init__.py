"""Whether gradients are on, and which outputs reach a backward pass."""
