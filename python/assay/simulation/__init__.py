"""Runs a subject with the simulator as its GPU. PyTorch's own ops run on the host."""
