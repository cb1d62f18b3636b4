"""What the domains tell the checks: frozen records, with nothing of the interpreter in them."""
