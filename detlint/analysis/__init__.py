"""Names across files, and one flow analysis whose facts all the checks share."""
