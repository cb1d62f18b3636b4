"""What the interpreter computes with: values, open conditions and the tree of writes."""
