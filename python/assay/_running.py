"""Calls a subject on one case, and watches what it does."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

from assay._arguments import Argument, Inputs, Signature, laid_out
from assay._draws import Drawing, Given, repeated
from assay._dtypes import NAMES, bytes_of, describe
from assay._frames import explain
from assay._memory import GARBAGE, Fault, GuardedMemory, poison_of
from assay.tracing.trace import Effects, result_name, returned_by

#: An index among some tensors, and the start and the shape of a box within that one.
Window = tuple[int, Sequence[int], Sequence[int]]
Take = Callable[[list[torch.Tensor]], list[torch.Tensor]]
#: Runs that only look for a race stop after this long.
_SECONDS_OF_REPEATS = 0.25
_MOST_DEVIATIONS = 3


class NotHere(AttributeError):
    """The subject needs something that only the process which started the check has."""


class Layout(NamedTuple):
    """Where a tensor lies in one of a call's storages."""

    storage: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    requires_grad: bool

    def within(self, memory: torch.Tensor) -> torch.Tensor:
        blank = torch.empty(0, dtype=self.dtype, device=memory.device)
        return blank.set_(memory.untyped_storage(), self.offset, self.shape, self.strides)


@dataclass
class Call:
    """A case as plain data. Its tensors are the arguments, and then the upstream gradients."""

    signature: Signature
    #: None if there is no reference.
    effects: Effects | None
    storages: list[torch.Tensor]
    layouts: list[Layout]

    @classmethod
    def of(
        cls, signature: Signature, effects: Effects | None, tensors: Sequence[torch.Tensor]
    ) -> Call:
        call = cls(signature, effects, [], [])
        places: dict[int, int] = {}
        for x in tensors:
            storage = x.untyped_storage()
            place = places.setdefault(storage._cdata, len(places))
            if place == len(call.storages):
                call.storages.append(
                    torch.empty(0, dtype=torch.uint8, device=x.device).set_(storage)
                )
            offset = int(x.storage_offset())
            call.layouts.append(
                Layout(place, x.dtype, (*x.shape,), x.stride(), offset, x.requires_grad)
            )
        return call

    def tensors(self, storages: Sequence[torch.Tensor] | None = None) -> list[torch.Tensor]:
        return [own.within((storages or self.storages)[own.storage]) for own in self.layouts]

    def names(self) -> list[str]:
        count = len(self.effects.returns) if self.effects else 0
        outputs = self.effects.differentiable if self.effects else ()
        upstream = [f"the gradient of {result_name(index, count)}" for index in outputs]
        return [*self.signature.names, *upstream]


@dataclass
class Sample:
    """A case that is too large for the host. It is made on the device, by repeating its draws."""

    sizes: dict[str, int]
    draws: list[Given]
    upstream: list[torch.Tensor]
    seed: int
    upstream_layout: int
    #: The call that the reference was traced for, with no storages.
    foreseen: Call
    sources: list[Window]
    windows: list[Window]


@dataclass
class Ran:
    """What came of a case. Its tensors are on the host."""

    results: list[Any] = field(default_factory=list)
    #: The later runs whose results differ from the first's, each with what was different about it.
    deviations: list[tuple[list[Any], str]] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    #: A finding's kind and its message.
    fault: tuple[str, str] | None = None
    #: Why the case could not be run.
    obstacle: str = ""
    seconds: float = 0


def cut(tensor: torch.Tensor, first: Sequence[int], shape: Sequence[int]) -> torch.Tensor:
    box = tuple(slice(start, start + extent) for start, extent in zip(first, shape, strict=True))
    return tensor.detach()[box].to("cpu", copy=True)


def _whole(results: list[torch.Tensor]) -> list[torch.Tensor]:
    return [x.detach().to("cpu", copy=True) for x in results]


class Runner:
    def __init__(
        self, subject: Callable[..., Any], inputs: Inputs, device: str, may_modify: Collection[Any]
    ) -> None:
        self.subject = subject
        self.device = device
        self._inputs = inputs
        self._may_modify = may_modify
        #: The least that a run has taken, which is mostly Python's share of any.
        self._overhead = math.inf

    def run(self, job: Call | Sample, runs: int) -> Ran:
        try:
            ran = self._run_whole(job, runs) if isinstance(job, Call) else self._run_sample(job)
        except Fault as fault:
            return Ran(fault=fault.args)
        except NotHere as error:
            return Ran(obstacle=str(error))
        except (torch.OutOfMemoryError, MemoryError):
            return Ran(obstacle=f"there is too little memory on {self.device}")
        except torch.AcceleratorError as error:
            return Ran(fault=_fault_from(error).args)
        # The engine tells a slow kernel from a hung one by how its time grows with the sizes.
        self._overhead = min(self._overhead, ran.seconds or math.inf)
        return replace(ran, seconds=max(ran.seconds - self._overhead, 0))

    def _run_whole(self, call: Call, runs: int) -> Ran:
        call = replace(call, storages=[storage.to(self.device) for storage in call.storages])
        start = time.perf_counter()
        ran = Ran(self._call(call, 0), seconds=time.perf_counter() - start)
        start = time.perf_counter()
        for turn in range(1, runs if call.effects else max(runs, 2)):
            if turn >= len(GARBAGE) and time.perf_counter() - start > _SECONDS_OF_REPEATS:
                break
            later = self._call(call, turn % len(GARBAGE))
            if call.effects is None:
                _find_unwritten(ran.results, later)
            elif len(ran.deviations) < _MOST_DEVIATIONS and _deviates(ran.results, later):
                is_fresh = turn < len(GARBAGE)
                cause = (
                    "when new memory held other garbage"
                    if is_fresh
                    else f"in run {turn + 1} of the same case"
                )
                ran.deviations.append((later, cause))
        return ran

    def _run_sample(self, sample: Sample) -> Ran:
        if self.device == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.manual_seed(sample.seed)
        drawing = Drawing(sample.draws, far=self.device)
        signature, tensors = self._inputs.make(sample.sizes, drawing, sample.seed)
        effects = sample.foreseen.effects
        for (shape, dtype), tile in zip(
            effects.upstream_forms() if effects else (), sample.upstream, strict=True
        ):
            tensors.append(
                laid_out(repeated(tile.to(dtype), shape, self.device), sample.upstream_layout)
            )
        call = Call.of(signature, effects, tensors)
        del tensors
        forms = [
            [own[1:3] for own in each.layouts[: len(signature.names)]]
            for each in (call, sample.foreseen)
        ]
        if signature != sample.foreseen.signature or forms[0] != forms[1]:
            return Ran(
                obstacle="its shapes or numbers depend on the draws, and it is too large for that"
            )
        call.storages = [storage.to(self.device) for storage in call.storages]
        given = call.tensors()
        sources = [cut(given[index], *box) for index, *box in sample.sources]
        start = time.perf_counter()
        wanted = sample.windows if effects else []
        windows = self._call(call, 0, lambda results: [cut(results[i], *box) for i, *box in wanted])
        return Ran(windows, sources=sources, seconds=time.perf_counter() - start)

    def _call(self, call: Call, garbage: int, take: Take = _whole) -> list[torch.Tensor]:
        """One run's results. They are read as soon as the caller's stream allows."""
        memory = GuardedMemory(self.device, garbage)
        names = call.names()
        owners = {
            own.storage: name for own, name in reversed([*zip(call.layouts, names, strict=True)])
        }
        storages = [memory.copy_of(storage, owners[i]) for i, storage in enumerate(call.storages)]
        tensors = call.tensors(storages)
        writable = self._writable(call)
        leaves = {}
        for index, own in enumerate(call.layouts):
            if own.requires_grad and index in writable:
                leaves[index] = tensors[index].new_zeros(()).expand(own.shape).requires_grad_()
                with torch.enable_grad():
                    tensors[index] = Argument.apply(leaves[index], [tensors[index]])
            elif own.requires_grad:
                leaves[index] = tensors[index].requires_grad_()
        try:
            with memory, torch.set_grad_enabled(bool(leaves)):
                results = self._forward_and_backward(call, tensors, leaves)
            if self.device == "cuda":
                # Unlike a copy, this wait leaves the watchdog free to ask the driver about a hang.
                torch.cuda.current_stream().synchronize()
        except (Fault, NotHere, torch.OutOfMemoryError, MemoryError):
            raise
        except Exception as error:
            raise _fault_from(error) from None
        # Each wait is slow on a GPU that other processes use too, so one look serves most runs.
        changes = [_differs(*pair) for pair in zip(call.storages, storages, strict=True)]
        *changed, has_strayed = torch.stack([*changes, memory.has_changed_bands()]).tolist()
        if has_strayed:
            memory.check_bands()
        for place in itertools.compress(itertools.count(), changed):
            _find_modified(call, place, storages[place], writable)
        taken = take(results)
        if self.device == "cuda":
            torch.cuda.synchronize()
        return taken

    def _writable(self, call: Call) -> set[int]:
        if call.effects is None:
            return set(range(len(call.layouts)))
        upstream = ["grad"] * len(call.effects.differentiable)
        positions = [*call.signature.positions, *upstream]
        return {
            *call.effects.updated,
            *(i for i, at in enumerate(positions) if at in self._may_modify),
        }

    def _forward_and_backward(
        self, call: Call, tensors: list[torch.Tensor], leaves: dict[int, torch.Tensor]
    ) -> list[torch.Tensor]:
        effects = call.effects
        returned = returned_by(call.signature.call(self.subject, tensors))
        if effects is None:
            results = [x for x in returned if isinstance(x, torch.Tensor)]
            outputs = [x for x in results if x.requires_grad and leaves]
            grads = _gradients(outputs, [*map(torch.ones_like, outputs)], [*leaves.values()])
            return [*results, *grads] if outputs else results
        returned = returned if effects.returns else []
        _compare_forms(returned, effects.returns)
        results = [x for x in returned if isinstance(x, torch.Tensor)]
        results += [tensors[index] for index in effects.updated]
        if not effects.trained:
            return results
        # The backward pass may reuse the memory of a result or of an argument.
        results = [x.detach().clone() for x in results]
        pairs = zip(effects.differentiable, tensors[len(call.signature.names) :], strict=True)
        flowing = [
            (returned[index], grad) for index, grad in pairs if returned[index].requires_grad
        ]
        if not flowing:
            trained = call.signature.names[effects.trained[0]]
            raise Fault(
                "mismatch",
                f"{trained} requires a gradient, but no result has a backward pass",
            )
        outputs, upstream = map(list, zip(*flowing, strict=True))
        return [
            *results,
            *_gradients(outputs, upstream, [leaves[index] for index in effects.trained]),
        ]


def _gradients(
    outputs: list[Any], upstream: list[Any], leaves: list[torch.Tensor]
) -> list[torch.Tensor]:
    return (
        [*torch.autograd.grad(outputs, leaves, upstream, materialize_grads=True)] if outputs else []
    )


def _fault_from(error: Exception) -> Fault:
    text = explain(error)
    for words, kind in (
        ("illegal memory access", "out_of_bounds"),
        ("misaligned address", "misaligned"),
    ):
        if words in text:
            return Fault(
                kind, f"the GPU reported {'an' if kind == 'out_of_bounds' else 'a'} {words}"
            )
    kinds = {"CompilationError": "compile_error", "OutOfResources": "invalid_launch"}
    return Fault(kinds.get(type(error).__name__, "crash"), f"it raised {text}")


def _compare_forms(returned: list[Any], expected: Sequence[Any]) -> None:
    if len(returned) != len(expected):
        raise Fault(
            "mismatch", f"it returned {len(returned)} results, and the reference {len(expected)}"
        )
    for index, (got, wanted) in enumerate(zip(returned, expected, strict=True)):
        own = (tuple(got.shape), got.dtype) if isinstance(got, torch.Tensor) else got
        if own != wanted:
            shown = [describe(*x) if isinstance(x, tuple) else repr(x) for x in (wanted, own)]
            raise Fault(
                "mismatch",
                f"{result_name(index, len(expected))}: expected {shown[0]}, got {shown[1]}",
            )


def _differs(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    pair = [bytes_of(one), bytes_of(other)]
    # Whole words compare several times as fast.
    if all(len(x) % 8 == 0 and x.storage_offset() % 8 == 0 for x in pair):
        pair = [x.view(torch.int64) for x in pair]
    return (pair[0] != pair[1]).any()


def _deviates(first: list[torch.Tensor], later: list[torch.Tensor]) -> bool:
    return any(map(_differs, first, later))


def _find_modified(call: Call, place: int, after: torch.Tensor, writable: set[int]) -> None:
    """For a storage that has changed."""
    names = call.names()
    owners = [index for index, own in enumerate(call.layouts) if own.storage == place]
    free = [call.layouts[index].within(after) for index in owners if index in writable]
    if any(x.is_contiguous() and x.nbytes == len(after) for x in free):
        return
    before = call.storages[place].clone()
    for own in (call.layouts[index] for index in owners if index in writable):
        # Elements that share an address cannot be copied to.
        extents = (
            n if stride else min(n, 1) for n, stride in zip(own.shape, own.strides, strict=True)
        )
        distinct = own._replace(shape=(*extents,))
        distinct.within(before).copy_(distinct.within(after))
    for index in owners:
        if _differs(call.layouts[index].within(before), call.layouts[index].within(after)):
            raise Fault(
                "input_modified", f"it changed {names[index]}, which the reference does not"
            )
    if _differs(before, after):
        raise Fault(
            "out_of_bounds",
            f"it wrote to memory that lies between the elements of {names[owners[0]]}",
        )


def _find_unwritten(poisoned: list[torch.Tensor], later: list[torch.Tensor]) -> None:
    """With no reference: an element is unwritten if it holds the garbage of each run."""
    for index, (one, other) in enumerate(zip(poisoned, later, strict=False)):
        if one.dtype not in NAMES or one.shape != other.shape:
            continue
        word, bits = poison_of(one.dtype)
        places = ((one.view(word) == bits) & (other.view(word) != bits)).nonzero()
        if len(places):
            name = f"{result_name(index, len(poisoned))}{places[0].tolist()}"
            raise Fault(
                "unwritten_output",
                f"{name} was never written ({len(places)} of {one.numel()} elements)",
            )
