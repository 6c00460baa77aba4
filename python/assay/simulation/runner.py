"""Calls a subject on one case, once for each way in which a GPU could run its kernels."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from assay import _engine
from assay._arguments import Inputs
from assay._building import Sources
from assay._calls import Call, Ran, Sample
from assay._draws import Drawing
from assay._inspecting import deviates
from assay._library import Function, calls_going_to
from assay._memory import GARBAGE, Fault, GuardedMemory
from assay._outcomes import Undecided
from assay._running import NotHere, Runner, Take, whole
from assay.simulation.imitation import AsOnGpu
from assay.simulation.memory import SimulatedMemory
from assay.simulation.tiles import TiledDrawing
from assay.tracing.trace import result_name

#: The most elements of a large case's arguments, if they have to be made in full.
_MOST_MADE = 1 << 24

Tiles = Mapping[int, torch.Tensor]


class SimulatedRunner(Runner):
    def __init__(
        self,
        subject: Callable[..., Any],
        inputs: Inputs,
        may_modify: Collection[Any],
        capability: int,
        goes_on: bool,
    ) -> None:
        super().__init__(subject, inputs, "cpu", may_modify)
        # Its seconds are counted in steps, and have no share of Python's.
        self._overhead = 0
        self._capability = capability
        self._simulation = _engine.Simulation(capability, goes_on)
        self._time_limit = 0.0
        self.description = self._simulation.description()
        #: Makes a call as near to these sizes as it may be, for a launcher that keeps state.
        self.call_near: Callable[[Mapping[str, int]], Call] | None = None
        #: The libraries that it has called, and whether any has launched a kernel.
        self.called: dict[int, Sources] = {}
        self.has_launched = False

    def execute(self, job: Call | Sample, runs: int, time_limit: float) -> Ran:
        self._time_limit = time_limit
        try:
            ran = self.run(job, runs)
        except _engine.Unsupported as error:
            raise Undecided(str(error)) from None
        except _engine.Unavailable as error:
            ran = Ran(obstacle=str(error))
        finally:
            found = self._simulation.take_findings()
        return replace(ran, faults=[*found, *ran.faults], obstacle="" if found else ran.obstacle)

    def _run_whole(self, call: Call, runs: int) -> Ran:
        return self._simulate(call, None, lambda _: whole, [])

    def _run_sample(self, sample: Sample) -> Ran:
        call, tiles = self._make_lazily(sample)
        if call is None:
            count = sum(math.prod(own.shape) for own in sample.foreseen.layouts)
            if count > _MOST_MADE:
                return Ran(obstacle="its arguments are too large to make for sim")
            call = self._make(sample, Drawing(sample.draws))
        wanted = sample.windows if call.effects else []

        def take_from(memory: SimulatedMemory) -> Take:
            return lambda results: [memory.cut(results[i], *box) for i, *box in wanted]

        return self._simulate(call, tiles, take_from, sample.sources)

    def _make_lazily(self, sample: Sample) -> tuple[Call | None, Tiles]:
        """It is None unless each large argument is a tile, repeated."""
        drawing = TiledDrawing(sample.draws)
        try:
            call = self._make(sample, drawing)
        except (RuntimeError, TypeError):
            return None, {}
        large = [storage for storage in call.storages if storage.is_meta]
        tiles = {x.untyped_storage()._cdata: drawing.tile_of(x) for x in large}
        known = {key: tile for key, tile in tiles.items() if tile is not None}
        return (call, known) if len(known) == len(tiles) else (None, {})

    def _simulate(
        self,
        call: Call,
        tiles: Tiles | None,
        take_from: Callable[[SimulatedMemory], Take],
        sources: Sequence[Any],
    ) -> Ran:
        ran = Ran()
        outcomes: list[tuple[list[torch.Tensor], str]] = []

        def run(gpu: _engine.Gpu) -> None:
            if gpu.follows_call and self.call_near and call.sizes:
                sizes = {k: gpu.earlier_size(i, n) for i, (k, n) in enumerate(call.sizes.items())}
                self._call_on(gpu, self.call_near(sizes), SimulatedMemory(gpu, 0, None), whole)
            for garbage in range(len(GARBAGE)):
                memory = SimulatedMemory(gpu, garbage, tiles)
                if not outcomes and sources:
                    given = call.tensors([memory.copy_of(x, "") for x in call.storages])
                    ran.sources = [memory.cut(given[index], *box) for index, *box in sources]
                results = self._call_on(gpu, call, memory, take_from(memory))
                if outcomes and gpu.is_sampled:
                    return
                ran.is_block_sample = gpu.is_sampled
                cause = "when new memory held other garbage" if garbage else gpu.circumstance
                outcomes.append((results, cause))
                if garbage == 0:
                    first = results
                elif call.effects is None and deviates(first, results):
                    raise Fault(
                        "uninitialized_read",
                        f"its results depend on elements of {memory.exposed} that were never "
                        "written, or were written undefined",
                    )
                if memory.exposed is None or tiles is not None or gpu.is_sampled:
                    return

        execution = self._simulation.execute(run, self._time_limit, tiles is not None)
        ran.results = outcomes[0][0] if outcomes else []
        if call.effects is not None and tiles is None:
            ran.deviations = [own for own in outcomes[1:] if deviates(ran.results, own[0])]
        return replace(ran, seconds=execution.seconds, simulated=execution)

    def _call_on(
        self, gpu: _engine.Gpu, call: Call, memory: SimulatedMemory, take: Take
    ) -> list[torch.Tensor]:
        try:
            return self._call(call, memory, take)
        finally:
            self.has_launched |= gpu.launches > 0
            memory.close()

    @contextmanager
    def _surroundings(self, memory: GuardedMemory) -> Iterator[None]:
        assert isinstance(memory, SimulatedMemory)
        imitation = AsOnGpu(memory.synchronize)

        def call(function: Function, arguments: list[int | torch.Tensor]) -> int:
            self.called[id(function.sources)] = function.sources
            with torch._C.DisableTorchFunction(), _disable_current_modes():
                if any(isinstance(x, torch.Tensor) and imitation.is_on_host(x) for x in arguments):
                    raise NotHere(
                        f"{function.name} is given a tensor on the host, which sim cannot pass"
                    )
                return memory.call(function, arguments, self._capability)

        with calls_going_to(call), imitation.imitating(), memory:
            yield

    def _finish(
        self,
        call: Call,
        memory: GuardedMemory,
        tensors: list[torch.Tensor],
        results: list[torch.Tensor],
    ) -> None:
        assert isinstance(memory, SimulatedMemory)
        named = {result_name(i, len(results)): x for i, x in enumerate(results)}
        if call.effects is None:
            named |= dict(zip(call.names(), tensors, strict=True))
        memory.finish(named, must_be_written=call.effects is None)

    def _fault_from(self, error: Exception) -> Exception:
        frames = traceback.extract_tb(error.__traceback__)
        text = f"{error} {frames[-1].line}".lower()
        if "cuda" in text or any(
            part in frame.filename for frame in frames for part in ("/triton/", "/torch/cuda/")
        ):
            fault = super()._fault_from(error)
            return NotHere(f"sim runs only the kernels of assay.load, and {fault.args[1]}")
        return super()._fault_from(error)
