"""Calls a subject on one case, and watches what it does."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import torch

from assay._arguments import Argument, Inputs, laid_out
from assay._calls import Call, Ran, Sample, cut
from assay._draws import Drawing
from assay._frames import explain
from assay._inspecting import compare_forms, deviates, find_modified, find_unwritten
from assay._memory import GARBAGE, Fault, GuardedMemory, Memory
from assay._outcomes import Undecided
from assay.tracing.trace import returned_by

Take = Callable[[list[torch.Tensor]], list[torch.Tensor]]
#: Runs that only look for a race stop after this long.
_SECONDS_OF_REPEATS = 0.25
_MOST_DEVIATIONS = 3


class NotHere(AttributeError):
    """The subject needs something that this process or this device does not have."""


def whole(results: list[torch.Tensor]) -> list[torch.Tensor]:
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
            return Ran(faults=[fault.args])
        except (NotHere, Undecided) as error:
            return Ran(obstacle=str(error))
        except (torch.OutOfMemoryError, MemoryError):
            return Ran(obstacle=f"there is too little memory on {self.device}")
        except torch.AcceleratorError as error:
            return Ran(faults=[self._fault_from(error).args])
        # The engine tells a slow kernel from a hung one by how its time grows with the sizes.
        self._overhead = min(self._overhead, ran.seconds or math.inf)
        return replace(ran, seconds=max(ran.seconds - self._overhead, 0))

    def _run_whole(self, call: Call, runs: int) -> Ran:
        call = replace(call, storages=[storage.to(self.device) for storage in call.storages])
        start = time.perf_counter()
        ran = Ran(
            self._call(call, GuardedMemory(self.device, 0)), seconds=time.perf_counter() - start
        )
        start = time.perf_counter()
        for turn in range(1, runs if call.effects else max(runs, 2)):
            if turn >= len(GARBAGE) and time.perf_counter() - start > _SECONDS_OF_REPEATS:
                break
            later = self._call(call, GuardedMemory(self.device, turn % len(GARBAGE)))
            if call.effects is None:
                find_unwritten(ran.results, later)
            elif len(ran.deviations) < _MOST_DEVIATIONS and deviates(ran.results, later):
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
        call = self._make(sample, Drawing(sample.draws, far=self.device))
        call.storages = [storage.to(self.device) for storage in call.storages]
        given = call.tensors()
        sources = [cut(given[index], *box) for index, *box in sample.sources]
        start = time.perf_counter()
        wanted = sample.windows if call.effects else []
        windows = self._call(
            call,
            GuardedMemory(self.device, 0),
            lambda results: [cut(results[i], *box) for i, *box in wanted],
        )
        return Ran(windows, sources=sources, seconds=time.perf_counter() - start)

    def _make(self, sample: Sample, drawing: Drawing) -> Call:
        signature, tensors = self._inputs.make(sample.sizes, drawing, sample.seed)
        effects = sample.foreseen.effects
        for (shape, dtype), tile in zip(
            effects.upstream_forms() if effects else (), sample.upstream, strict=True
        ):
            tensors.append(laid_out(drawing.tiled(tile.to(dtype), shape), sample.upstream_layout))
        call = Call.of(signature, effects, tensors)
        forms = [
            [own[1:3] for own in each.layouts[: len(signature.names)]]
            for each in (call, sample.foreseen)
        ]
        if signature != sample.foreseen.signature or forms[0] != forms[1]:
            raise NotHere("its shapes or numbers depend on the draws, and it is too large for that")
        return call

    def _call(self, call: Call, memory: Memory, take: Take = whole) -> list[torch.Tensor]:
        """One run's results. They are read as soon as the caller's stream allows."""
        names = call.names()
        owners = {
            own.storage: name for own, name in reversed([*zip(call.layouts, names, strict=True)])
        }
        writable = self._writable(call)
        written = {call.layouts[index].storage for index in writable}
        storages = [memory.copy_of(x, owners[i], i in written) for i, x in enumerate(call.storages)]
        tensors = call.tensors(storages)
        leaves = {}
        for index, own in enumerate(call.layouts):
            if own.requires_grad and index in writable:
                leaves[index] = tensors[index].new_zeros(()).expand(own.shape).requires_grad_()
                with torch.enable_grad():
                    tensors[index] = Argument.apply(leaves[index], [tensors[index]])
            elif own.requires_grad:
                leaves[index] = tensors[index].requires_grad_()
        try:
            with self._surroundings(memory), torch.set_grad_enabled(bool(leaves)):
                results = self._forward_and_backward(call, tensors, leaves)
            if self.device == "cuda":
                # Unlike a copy, this wait leaves the watchdog free to ask the driver about a hang.
                torch.cuda.current_stream().synchronize()
        except (Fault, NotHere, Undecided, torch.OutOfMemoryError, MemoryError):
            raise
        except Exception as error:
            raise self._fault_from(error) from None
        self._finish(call, memory, tensors, results)
        # Each wait is slow on a GPU that other processes use too, so one look serves most runs.
        changes = [memory.differs(*pair) for pair in zip(call.storages, storages, strict=True)]
        *changed, has_strayed = torch.stack([*changes, memory.has_changed_bands()]).tolist()
        if has_strayed:
            memory.check_bands()
        for place in itertools.compress(itertools.count(), changed):
            find_modified(call, place, storages[place], writable)
        taken = take(results)
        if self.device == "cuda":
            torch.cuda.synchronize()
        return taken

    def _surroundings(self, memory: Memory) -> AbstractContextManager[Any]:
        assert isinstance(memory, GuardedMemory)
        return memory

    def _finish(
        self,
        call: Call,
        memory: Memory,
        tensors: list[torch.Tensor],
        results: list[torch.Tensor],
    ) -> None:
        """Hardware has nothing to add, once the subject has returned."""

    def _fault_from(self, error: Exception) -> Exception:
        return _fault_from(error)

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
        compare_forms(returned, effects.returns)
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
    named = (kinds[own.__name__] for own in type(error).__mro__ if own.__name__ in kinds)
    return Fault(next(named, "crash"), f"it raised {text}")
