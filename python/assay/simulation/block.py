"""`simulate`: a block of code whose GPU is the simulator."""

from __future__ import annotations

import gc
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from assay import _engine
from assay._frames import explain
from assay._options import check_arch
from assay._outcomes import Failure, Finding, Undecided
from assay.simulation.card import Card
from assay.simulation.installing import installed, new_card
from assay.simulation.poison import is_undefined
from assay.simulation.session import Session
from assay.simulation.storages import record_of, unobserved
from assay.simulation.torch_cuda import needs_real_cuda
from assay.simulation.turns import Turn

#: The steps that a launch may take. A step is one instruction of one warp.
DEFAULT_STEPS = 1 << 29
SKIPPED_COMPILE = (
    "the kernels that torch.compile would generate, as on sim it runs its code eagerly"
)


@dataclass
class Simulation:
    """What a `simulate` block has checked so far."""

    launches: int = 0
    #: The names of the Triton kernels among them.
    kernels: set[str] = field(default_factory=set)


class Block(Session):
    """A session that lasts as long as some code does, and raises what the user sees."""

    def __init__(self, card: Card, max_steps: int, turn: Turn) -> None:
        gpu = _engine.Gpu(card.architecture.capability, max_steps, self.end)
        super().__init__(card, gpu, turn)
        self._max_steps = max_steps
        self.simulation = Simulation()
        self.on_code = self._note_code

    def _note_code(self, code: object) -> None:
        if name := getattr(code, "__name__", None):
            self.simulation.kernels.add(name)

    def error_for(self, kind: str, message: str) -> Exception:
        finding = Finding(kind, message, "sim", {}, None, "")
        return Failure(f"{kind} on sim\n  {message}", (finding,))

    def after_kernels(self) -> None:
        self.simulation.launches = self.gpu.launches
        if self.gpu.is_sampled:
            self.refuse(
                f"a launch would take more than {self._max_steps} steps, so only a sample of its "
                "blocks ran: use smaller sizes, or allow more steps"
            )

    def conclude(self) -> None:
        """For when the code has ended with no exception. It may have caught one."""
        if self.ending:
            raise self.ending
        if any(record.poison and record.poison.cause.is_written for record in self.poisoned):
            self._check_what_is_left()
        if self.has_skipped_compile and not self.simulation.launches:
            self.refuse(f"nothing was launched, and the simulator cannot check {SKIPPED_COMPILE}")

    def _check_what_is_left(self) -> None:
        """Of a tensor that has views, only those count: the rest may be padding."""
        with unobserved():
            tensors = [x for x in gc.get_objects() if issubclass(type(x), torch.Tensor)]
            bases = {id(x._base) for x in tensors}
            for x in tensors:
                record = None if id(x) in bases else record_of(x)
                if not record or record not in self.memory.copies or not (poison := record.poison):
                    continue
                if poison.cause.is_written and is_undefined(x):
                    name = self.memory.copies[record].name
                    self.end(*poison.cause.fault(f"what is left in {name}").args)

    def note_error(self, error: BaseException) -> None:
        """For one that the code has not caught. It may be a lack of the imitation's."""
        if self.ending is None and needs_real_cuda(error):
            self.ending = Undecided(
                f"it needs more of CUDA than the simulator imitates: {explain(error)}"
            )

    @contextmanager
    def opened(self, heir: Session | None = None) -> Iterator[None]:
        """Poison outlasts it only if there is an `heir`, which sees what is written afterwards."""
        try:
            with self.active():
                yield
        finally:
            for record in self.poisoned:
                if heir:
                    heir.poisoned.add(record)
                else:
                    record.poison = None
            self.memory.close()
            self.gpu.close()


@contextmanager
def simulate(arch: str | None = None, *, max_steps: int = DEFAULT_STEPS) -> Iterator[Simulation]:
    """Code in the block sees one CUDA device, which is the simulator.

    Triton's kernels and those of `load` run there, with every check that needs no reference.
    PyTorch's own ops run on the host. Afterwards the block's tensors are plain ones on the CPU.

    Args:
        arch: The GPU that it stands for, such as "sm_80". The default is this machine's, or
            "sm_90".
        max_steps: The instructions, counted once for a warp, that one launch may take.

    Raises:
        Failure: A kernel has a fault, or the host has used an undefined value.
        Undecided: The code needs something that cannot be imitated, or a launch is too large.
    """
    check_arch(arch)
    if type(max_steps) is not int or not 0 < max_steps < 1 << 60:
        raise ValueError(f"max_steps must be a whole number above 0, not {max_steps!r}")
    card = new_card(_engine.capability_of(arch))
    with installed(card):
        block = Block(card, max_steps, Turn(timed=math.inf))
        with block.opened():
            try:
                yield block.simulation
            except (Failure, Undecided):
                raise
            except Exception as error:
                block.note_error(error)
                if block.ending:
                    raise block.ending from error
                raise
            block.conclude()
    if block.has_skipped_compile:
        warnings.warn(f"assay has not checked {SKIPPED_COMPILE}", stacklevel=3)
