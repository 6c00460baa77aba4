"""Runs code with the simulator as its GPU. PyTorch's own ops run on the host.

A tensor "on the GPU" is one on the host whose storage is marked so. A `Session` is one simulated
GPU, with two modes that PyTorch runs under: `AsOnGpu` answers Python's questions about devices, and
`Operators` sees what each op reads and writes. While a `Card` is installed, `torch.cuda` and
Triton's driver describe that card.
"""
