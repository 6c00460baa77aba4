"""Calls a subject on one case, once for each way in which a GPU could run its kernels."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from assay import _engine
from assay._arguments import Inputs
from assay._calls import Call, Ran, Sample
from assay._draws import Drawing
from assay._inspecting import deviates
from assay._memory import Memory
from assay._outcomes import Undecided
from assay._running import NotHere, Runner, Take, whole
from assay._sizes import Size
from assay._source import launchers
from assay.simulation.block import SKIPPED_COMPILE
from assay.simulation.card import Card
from assay.simulation.run_memory import RunMemory, Tiles
from assay.simulation.session import Session
from assay.simulation.storages import DeviceError
from assay.simulation.tiles import TiledDrawing
from assay.simulation.torch_cuda import needs_real_cuda
from assay.simulation.turns import Rota, Turn
from assay.tracing.trace import result_name

#: The most elements of a large case's arguments, if they have to be made in full.
_MOST_MADE = 1 << 24


class SimulatedRunner(Runner):
    """Its card must be installed while it runs."""

    def __init__(
        self,
        subject: Callable[..., Any],
        inputs: Inputs,
        may_modify: Collection[Any],
        card: Card,
        sizes: Sequence[Size],
        goes_on: bool,
    ) -> None:
        super().__init__(subject, inputs, "cpu", may_modify)
        # Its seconds are counted in steps, and have no share of Python's.
        self._overhead = 0
        self._card = card
        self._simulation = _engine.Simulation(card.architecture.capability, goes_on)
        self._time_limit = 0.0
        self._found: list[tuple[str, str]] = []
        self._has_skipped_compile = False
        self._is_huge = False
        #: Why the launches of a case past 2³¹ elements could not all be reached, if they could not.
        self.doubt = ""
        self.description = self._simulation.description()
        self.rota = Rota(sizes)
        #: Makes a call as near to these sizes as it may be, for a launcher that keeps state.
        self.call_near: Callable[[Mapping[str, int]], Call] | None = None
        #: The libraries and Triton kernels that it has used, each with the code that called it.
        self.called: dict[int, Any] = {}
        self.has_launched = False

    def execute(self, job: Call | Sample, runs: int, time_limit: float) -> Ran:
        self._time_limit, self._found = time_limit, []
        try:
            ran = self.run(job, runs)
        except _engine.Unsupported as error:
            raise Undecided(str(error)) from None
        except _engine.Unavailable as error:
            ran = Ran(obstacle=str(error))
        finally:
            found = self._found + self._simulation.take_findings()
        for _, message in [*found, *ran.faults]:
            self.rota.blame(message)
        return replace(ran, faults=[*found, *ran.faults], obstacle="" if found else ran.obstacle)

    def unchecked(self) -> list[str]:
        return [*self.rota.unchecked(), *[SKIPPED_COMPILE] * self._has_skipped_compile]

    def _run_whole(self, call: Call, runs: int) -> Ran:
        return self._run_turns(call, call.sizes, None, lambda _: whole, [])

    def _run_sample(self, sample: Sample) -> Ran:
        call, tiles = self._make_lazily(sample)
        if call is None:
            count = sum(math.prod(own.shape) for own in sample.foreseen.layouts)
            if count > _MOST_MADE:
                return Ran(obstacle="its arguments are too large to make for sim")
            call = self._make(sample, Drawing(sample.draws))
        wanted = sample.windows if call.effects else []

        def take_from(memory: RunMemory) -> Take:
            return lambda results: [memory.cut(results[i], *box) for i, *box in wanted]

        return self._run_turns(call, sample.sizes, tiles, take_from, sample.sources)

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

    def _run_turns(
        self,
        call: Call,
        sizes: Mapping[str, int],
        tiles: Tiles | None,
        take_from: Callable[[RunMemory], Take],
        sources: Sequence[Any],
    ) -> Ran:
        first: Ran | None = None
        returns = call.effects.returns if call.effects else ()
        shapes = [own.shape for own in call.layouts] + [x[0] for x in returns if type(x) is tuple]
        self._is_huge = any(math.prod(shape) >= 1 << 31 for shape in shapes)
        for turn in self.rota.turns_for(sizes, self._is_huge):
            ran = self._simulate(call, turn, tiles, take_from, [] if first else sources)
            for kind, message in self._simulation.take_findings():
                self._found.append((kind, message))
                self.rota.blame(message)
            if first is None:
                first = ran
            else:
                _take_in(
                    first, ran, str(turn), is_judged=tiles is None and call.effects is not None
                )
            if self._found and call.effects is not None:
                break
        assert first is not None
        return first

    def _simulate(
        self,
        call: Call,
        turn: Turn,
        tiles: Tiles | None,
        take_from: Callable[[RunMemory], Take],
        sources: Sequence[Any],
    ) -> Ran:
        ran = Ran()
        outcomes: list[tuple[list[torch.Tensor], str]] = []

        def run(gpu: _engine.Gpu) -> None:
            if gpu.follows_call and self.call_near and call.sizes:
                sizes = {k: gpu.earlier_size(i, n) for i, (k, n) in enumerate(call.sizes.items())}
                with self._memory_on(gpu, turn, None) as memory:
                    self._call(self.call_near(sizes), memory, whole)
            with self._memory_on(gpu, turn, tiles) as memory:
                if not outcomes and sources:
                    given = call.tensors([memory.copy_of(x, "") for x in call.storages])
                    ran.sources = [memory.cut(given[index], *box) for index, *box in sources]
                results = self._call(call, memory, take_from(memory))
            if not (outcomes and gpu.is_sampled):
                ran.is_block_sample = gpu.is_sampled
                outcomes.append((results, gpu.circumstance))

        execution = self._simulation.execute(run, self._time_limit, tiles is not None)
        turn.steps = execution.steps
        ran.results = outcomes[0][0] if outcomes else []
        if call.effects is not None and tiles is None:
            ran.deviations = [own for own in outcomes[1:] if deviates(ran.results, own[0])]
        return replace(ran, seconds=execution.seconds, simulated=execution)

    def _note_code(self, code: Any) -> None:
        # A library may find its launcher in a registry, where no reading of the subject leads.
        if id(code) not in self.called:
            self.called[id(code)] = [code, *launchers()]

    @contextmanager
    def _memory_on(self, gpu: _engine.Gpu, turn: Turn, tiles: Tiles | None) -> Iterator[RunMemory]:
        session = Session(self._card, gpu, turn)
        session.adopts_tensors, session.is_large = True, tiles is not None
        session.on_code = self._note_code
        self._card.generator.manual_seed(0)
        try:
            yield RunMemory(session, tiles)
        finally:
            self.has_launched |= gpu.launches > 0
            self._has_skipped_compile |= session.has_skipped_compile
            if self._is_huge and (place := session.operators.lazy.dead_end) is not None:
                self.doubt = (
                    f"past 2³¹ elements the host reads values{place} that are too many to work "
                    "out, so later launches cannot be checked for offsets that overflow. Narrow "
                    "the ranges, or bound the check with max_elements"
                )
            session.memory.close()

    @contextmanager
    def _surroundings(self, memory: Memory) -> Iterator[None]:
        assert isinstance(memory, RunMemory)
        try:
            with memory.session.active():
                yield
        finally:
            if memory.session.ending:
                raise memory.session.ending

    def _finish(
        self, call: Call, memory: Memory, tensors: list[torch.Tensor], results: list[torch.Tensor]
    ) -> None:
        assert isinstance(memory, RunMemory)
        if call.effects is None:
            named = {result_name(i, len(results)): x for i, x in enumerate(results)}
            memory.finish(named | dict(zip(call.names(), tensors, strict=True)), True, False)
        else:
            named = dict(zip(call.effects.names, results, strict=True))
            memory.finish(named, False, call.effects.has_gaps)

    def _fault_from(self, error: Exception) -> Exception:
        fault = super()._fault_from(error)
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, DeviceError | AssertionError) or fault.args[0] != "crash":
            return fault
        is_in_cuda = any("/torch/cuda/" in own.filename for own in frames)
        if is_in_cuda or "cuda" in str(error).lower() or needs_real_cuda(error):
            return NotHere(f"it may need more of CUDA than the simulator imitates: {fault.args[1]}")
        return fault


def _take_in(first: Ran, later: Ran, circumstance: str, is_judged: bool) -> None:
    """Adds what another turn of the same case has shown."""
    assert first.simulated and later.simulated
    first.seconds = max(first.seconds, later.seconds)
    if not is_judged or not first.results:
        return
    if later.simulated.shortfall or later.is_block_sample:
        reason = later.simulated.shortfall or "only a sample of its blocks runs"
        first.simulated.shortfall = first.simulated.shortfall or f"{reason} {circumstance}"
        return
    runs = [
        (later.results, circumstance),
        *((x, f"{circumstance}, {y}") for x, y in later.deviations),
    ]
    known = [first.results, *(results for results, _ in first.deviations)]
    first.deviations += [own for own in runs if own[0] and all(deviates(x, own[0]) for x in known)]
