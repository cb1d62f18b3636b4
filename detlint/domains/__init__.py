"""What is tracked as the interpreter runs, and the facts that come of it."""
