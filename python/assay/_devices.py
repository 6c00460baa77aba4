"""Where a subject runs: in this process on the CPU, or in a worker on a GPU."""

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
from assay.workers.pool import Workers

#: A case has several copies of its arguments, and a subject its temporaries.
_COPIES_OF_ARGUMENTS = 12


def choose_device(given: str | None) -> str:
    if given == "sim":
        raise Undecided(
            'the simulator does not run Python subjects: pass device="cuda" or device="cpu"'
        )
    if given != "cpu" and not torch.cuda.is_available():
        raise Undecided(
            'PyTorch finds no GPU here. For a subject that computes on the host, pass device="cpu"'
        )
    return given or "cuda"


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

    def execute(job: Call | Sample, runs: int, _time_limit: float) -> Ran:
        # The system would end the process sooner than refuse it memory.
        if isinstance(job, Sample) and not _fits_in_memory(job):
            return Ran(obstacle="there is too little memory on cpu")
        return runner.run(job, runs)

    yield execute, platform.machine()
