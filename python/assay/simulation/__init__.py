"""Runs a subject with the simulator as its GPU. Its tensors stay on the host, where PyTorch runs its ops."""
