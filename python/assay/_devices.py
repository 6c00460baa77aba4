"""Where a subject runs: in this process on the CPU or the simulator, or in a worker on a GPU."""

import copy
import math
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from assay._calls import Call, Ran, Sample
from assay._harness import Execute
from assay._outcomes import Undecided
from assay._running import Runner
from assay.simulation.runner import SimulatedRunner
from assay.workers.pool import Workers

#: A case has several copies of its arguments, and a subject its temporaries.
_COPIES_OF_ARGUMENTS = 12


def choose_devices(given: str | None, has_kernels: bool) -> list[str]:
    """The last of them must pass the subject, and any may fail it."""
    has_gpu = given in ("cuda", None) and torch.cuda.is_available()
    if given == "cuda" and not has_gpu:
        raise Undecided(
            'PyTorch finds no GPU here. For a subject that computes on the host, pass device="cpu"'
        )
    if given or not has_gpu:
        return [given or "sim"]
    return ["sim", "cuda"] if has_kernels else ["cuda"]


def _fits_in_memory(sample: Sample) -> bool:
    needed = sum(math.prod(own.shape) * own.dtype.itemsize for own in sample.foreseen.layouts)
    return needed * _COPIES_OF_ARGUMENTS <= os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@contextmanager
def open_device(runner: Runner, shares_state: bool) -> Iterator[tuple[Execute, str]]:
    """Gives what runs a case, and the device's make and model."""
    if runner.device == "cuda":
        with Workers(runner) as workers:
            yield workers.execute, workers.description
        return
    if isinstance(runner.subject, torch.nn.Module) and not shares_state:
        # Hundreds of calls must not move the statistics of the user's own module.
        runner.subject = copy.deepcopy(runner.subject)
    if isinstance(runner, SimulatedRunner):
        # PyTorch's idle threads spin, and would take the cores from the simulator and the oracle.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield runner.execute, runner.description
        finally:
            torch.set_num_threads(threads)
        return

    def execute(job: Call | Sample, runs: int, _time_limit: float) -> Ran:
        # The system would end the process sooner than refuse it memory.
        if isinstance(job, Sample) and not _fits_in_memory(job):
            return Ran(obstacle="there is too little memory on cpu")
        return runner.run(job, runs)

    yield execute, platform.machine()
