"""Turns a PyTorch function into a tensor program, which the oracle takes as a reference.

The function runs on tensors that hold no data, so a trace costs the same at any size. Each ATen op
that it reaches has a rule in `rules`, or else is replaced by PyTorch's own decomposition of it.
"""
