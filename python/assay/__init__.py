"""Checks tensor kernels against their PyTorch references."""

from assay._check import check
from assay._library import Library, load
from assay._outcomes import Failure, Finding, Result, Undecided
from assay.simulation.block import Simulation, simulate

__all__ = [
    "Failure",
    "Finding",
    "Library",
    "Result",
    "Simulation",
    "Undecided",
    "check",
    "load",
    "simulate",
]
