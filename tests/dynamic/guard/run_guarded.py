"""Runs a command under the guard, as detlint does, but needs neither torch nor libcst.

Usage: run_guarded.py offline|online COMMAND...
"""

import sys
from pathlib import Path

from detlint.dynamic.options import RunOptions
from detlint.dynamic.supervisor import Guard, Launch, supervise

guard = Guard(Path.cwd(), is_offline=sys.argv[1] == "offline")
options = RunOptions(tuple(sys.argv[2:]), timeout=280)
result = supervise(Launch(options, "confirming", {}, guard=guard), lambda record: None)
sys.exit(result.failure)
