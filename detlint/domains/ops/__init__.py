"""Tensors, the operations that vary, and uninitialised memory."""
