"""One simulated GPU, with the modes that let PyTorch and Triton use it."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import torch

from assay import _engine
from assay._library import Function, calls_going_to
from assay._memory import Fault
from assay._outcomes import Undecided
from assay.simulation.card import Card, attributes
from assay.simulation.memory import SimulatedMemory
from assay.simulation.operators import Operators
from assay.simulation.storages import Record, has_storage, record_of, unobserved
from assay.simulation.streams import Streams
from assay.simulation.tensors import AsOnGpu
from assay.simulation.turns import Turn


class LaunchShape(NamedTuple):
    grid: tuple[int, int, int]
    threads: int
    shared_bytes: int
    #: In blocks, along x.
    cluster: int
    is_cooperative: bool
    starts_early: bool


class Session:
    #: Whether a tensor from before the session is on the GPU, unless it has been put elsewhere.
    adopts_tensors = False
    #: Whether large tensors are lazy.
    is_large = False

    def __init__(self, card: Card, gpu: _engine.Gpu, turn: Turn) -> None:
        self.card = card
        self.gpu = gpu
        self.turn = turn
        self.memory = SimulatedMemory(gpu)
        self.operators = Operators(self)
        self.functions = AsOnGpu(self)
        self.streams: Streams = Streams(self)
        self.poisoned: weakref.WeakSet[Record] = weakref.WeakSet()
        #: What has ended it. The code inside may have caught that.
        self.ending: Exception | None = None
        self.has_skipped_compile = False
        #: Takes each library and each Triton kernel that is used.
        self.on_code: Callable[[Any], None] = lambda code: None
        self._thread = threading.get_ident()
        turn.begin()
        with unobserved():
            self.memory.restore(card.addresses)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Its card must be installed."""
        with (
            attributes(self.card, session=self),
            calls_going_to(self._call),
            self.functions,
            self.operators,
        ):
            yield

    def error_for(self, kind: str, message: str) -> Exception:
        return Fault(kind, message)

    def end(self, kind: str, message: str) -> NoReturn:
        """With the kind of a finding, or with "" if there can be no verdict."""
        if self.ending is None:
            self.ending = self.error_for(kind, message) if kind else Undecided(message)
        raise self.ending

    def refuse(self, reason: str) -> NoReturn:
        self.end("", reason)

    def is_on_gpu(self, tensor: torch.Tensor) -> bool:
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        if (record := record_of(tensor)) and record.is_on_gpu is not None:
            return record.is_on_gpu
        if tensor.is_cuda:
            self.refuse("a tensor is fake or on a real GPU, and the simulator cannot reach it")
        return self.adopts_tensors and has_storage(tensor)

    @contextmanager
    def running_kernels(self) -> Iterator[None]:
        """The block runs `unobserved`, and the addresses that it uses must have been taken."""
        if self.ending:
            raise self.ending
        if threading.get_ident() != self._thread:
            self.refuse("the simulator cannot follow a launch from another thread")
        with unobserved():
            self.streams.note_uploads(self.memory.upload())
            yield
            self.poisoned.update(self.memory.download())
        self.after_kernels()

    def after_kernels(self) -> None:
        """A check goes on after a sample of blocks."""

    def launch(
        self,
        kernel: _engine.Kernel,
        shape: LaunchShape,
        words: Sequence[int],
        stream: int,
        place: str,
    ) -> None:
        with self.running_kernels():
            sys.stdout.write(self.gpu.launch(kernel, shape, words, stream, place))

    def _call(self, function: Function, arguments: list[int | torch.Tensor]) -> int:
        self.on_code(function.sources)
        words = []
        with unobserved():
            for x, parameter in zip(arguments, function.parameters, strict=True):
                if isinstance(x, torch.Tensor):
                    if not self.is_on_gpu(x) and x.numel() > 0:
                        self.refuse(
                            f"{function.name} is given a tensor on the host, which sim cannot pass"
                        )
                    record = record_of(x)
                    x = self.memory.address_of(x, (record and record.name) or parameter.name)
                words.append(x)
        program = function.sources.for_simulator(self.card.architecture.capability)
        with self.running_kernels():
            return self.gpu.call(program, function.name, words)
