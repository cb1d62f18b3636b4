"""Places, findings, errors, the rule pages and the cache: what every layer shares."""
