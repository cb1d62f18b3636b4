"""`python -m detlint`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the working directory first, where a user's `random.py` would pose as Python's.
    if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]

    from detlint.cli import main

    main(prog_name="detlint")
