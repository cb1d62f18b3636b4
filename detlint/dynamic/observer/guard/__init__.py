"""Keeps a program from changing the user's files or reaching outside.

This guards against accidents. It is not a sandbox: native code that `native.py` does not list,
and programs other than Python, still write where they like.
"""

from .files import divert_writes
from .outside import block_outside

__all__ = ["block_outside", "divert_writes"]
