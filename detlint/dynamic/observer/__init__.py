"""The code that runs inside the user's process.

It is loaded there as `_detlint_observer`, in an environment that may have neither detlint nor
libcst and may be as old as Python 3.9 and torch 2.0. So it imports only the standard library and
torch, and its own modules relatively. This file, `boot`, `records`, `draws` and `guard` load
before torch.
"""
