"""Answers the engine's questions about one subject. engine/harness.h asks them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from assay import _engine
from assay._arguments import UPSTREAM_LAYOUTS, Inputs, laid_out
from assay._calls import Call, Ran, Sample, Window, cut
from assay._draws import Draw, Drawing, Given, repeated
from assay._dtypes import HALVES, NAMES, name_of, to_array, to_tensor
from assay._outcomes import Undecided
from assay._sizes import Size
from assay._staging import Rehearsal, Sizes, Stage, TooLarge, forms_of
from assay._survey import Sighting, slots_of
from assay.tracing.trace import Effects, Trace

Execute = Callable[[Call | Sample, int, float], Ran]

_SEEDS = 64


@dataclass
class Outline:
    forms: list[Any]
    trace: Trace | None
    depends_on_values: bool


@dataclass
class Posed:
    trace: Trace
    call: Call
    arrays: list[_engine.Array]
    keeps_randomness: bool


class Harness:
    #: Runs a case on the device. It is set once the arguments have been found sound.
    execute: Execute
    #: Takes the kind and the message of a fault, and says whether the check is to go past it.
    is_excused: Callable[[str, str], bool] = staticmethod(lambda _kind, _message: False)

    def __init__(
        self, inputs: Inputs, reference: Callable[..., Any] | None, sizes: Sequence[Size]
    ) -> None:
        self._stage = Stage(inputs, reference)
        self._reference = reference
        pairs = {size.name: size.pair() for size in sizes}
        self.typical = {name: pair[0] for name, pair in pairs.items()}
        self.others = {name: pair[1] for name, pair in pairs.items() if pair[0] != pair[1]}
        self._survey()

    def _survey(self) -> None:
        try:
            base = self._stage.rehearse(self.typical, tracks=True)
            others = {
                name: self._stage.rehearse({**self.typical, name: value}, tracks=True)
                for name, value in self.others.items()
            }
            again = self._stage.rehearse(self.typical, seed=1)
        except TooLarge:
            raise Undecided(
                "inputs or the reference reads the values of tensors, and even the smaller sizes "
                "are too large for that"
            ) from None
        self.signature = base.signature
        self._varies_in_form = (
            forms_of(again.tensors) != forms_of(base.tensors) or again.signature != base.signature
        )
        self.slots = slots_of(_drawn(base), {name: _drawn(other) for name, other in others.items()})
        self._first_upstream = len(self.slots)
        upstream = {name: _upstream(other) for name, other in others.items()}
        self.slots += slots_of(_upstream(base), upstream, [slot.name for slot in self.slots])
        #: What no pass can show.
        self.unchecked = []
        if not all(isinstance(x, int) for x in base.trace.sources):
            self.unchecked.append(
                "other values or gradients of the tensors that the reference holds"
            )
        if self._reference is None:
            self.unchecked.append("the values of its results, as there is no reference")
        if not self.slots:
            self.unchecked.append("any values but those given, as inputs draws none")
        self.variants = {}
        if len(self.slots) > self._first_upstream:
            self.variants["upstream_layout"] = len(UPSTREAM_LAYOUTS)
        if any(one.drawing.uses_seed for one in (base, *others.values())):
            self.variants["seed"] = _SEEDS
        floats = [
            x.dtype for x in base.tensors if x.dtype in (*HALVES, torch.float32, torch.float64)
        ]
        self.dtype = name_of(next((d for d in floats if d in HALVES), (*floats, torch.float32)[0]))

    def call_at(self, sizes: Sizes) -> Call:
        """A case with PyTorch's own draws."""
        signature, tensors = self._stage.make(sizes, Drawing(), 0)
        traced = self._stage.trace(sizes, signature, tensors)
        upstream = [
            torch.ones(shape, dtype=dtype) for shape, dtype in traced.effects.upstream_forms()
        ]
        return Call.of(signature, self._effects_of(traced), [*tensors, *upstream])

    def outline(self, sizes: Sizes) -> Outline:
        try:
            rehearsal = self._stage.rehearse(sizes)
        except TooLarge as large:
            return Outline(self._forms(large.args[0], []), None, True)
        forms = self._forms(rehearsal.drawing.draws, _upstream(rehearsal).draws)
        # The traces of other draws differ from this one, but they cost about as much.
        return Outline(
            forms, rehearsal.trace, self._varies_in_form or rehearsal.trace.depends_on_values
        )

    def _forms(self, draws: list[Draw], upstream: list[Draw]) -> list[Any]:
        missing = [None] * len(self.slots)
        seen = [*[*draws, *missing][: self._first_upstream], *upstream, *missing]
        return [slot.form_of(draw) for slot, draw in zip(self.slots, seen, strict=False)]

    def _given(
        self, arrays: Sequence[_engine.Array], count: int
    ) -> tuple[list[Given], list[torch.Tensor]]:
        """The values for the draws in `inputs`, and for that many upstream gradients."""
        tensors = [*map(to_tensor, arrays)]
        kinds = [slot.kind for slot in self.slots[: self._first_upstream]]
        upstream = tensors[self._first_upstream :] + [torch.ones(1, device="cpu")] * count
        return [*zip(kinds, tensors, strict=False)], upstream[:count]

    def pose(
        self, sizes: Sizes, variants: Mapping[str, float], arrays: Sequence[_engine.Array]
    ) -> Posed:
        draws, _ = self._given(arrays[: self._first_upstream], 0)
        drawing = Drawing(draws)
        signature, tensors = self._stage.make(sizes, drawing, int(variants.get("seed", 0)))
        traced = self._stage.trace(sizes, signature, tensors)
        forms = traced.effects.upstream_forms()
        drawn = sum(math.prod(draw.shape) for draw in drawing.draws)
        # Rows that repeat one draw would all round alike.
        is_repeated = any(
            0 < drawn < x.numel() for x in tensors if x.is_floating_point() and not signature.state
        )
        for (shape, dtype), values in zip(forms, self._given(arrays, len(forms))[1], strict=True):
            grad = repeated(values.to(dtype), shape, "cpu")
            tensors.append(laid_out(grad, int(variants.get("upstream_layout", 0))))
        read = [tensors[x] if isinstance(x, int) else x for x in traced.sources]
        call = replace(Call.of(signature, self._effects_of(traced), tensors), sizes=dict(sizes))
        is_random = not is_repeated and all(map(_looks_random, read))
        return Posed(traced, call, [*map(to_array, read)], is_random)

    def run(self, posed: Posed, runs: int, time_limit: float) -> Ran:
        return self._for_engine(self.execute(posed.call, runs, time_limit))

    def run_sample(
        self,
        sizes: Sizes,
        variants: Mapping[str, float],
        arrays: Sequence[_engine.Array],
        sources: list[Window],
        windows: list[Window],
        time_limit: float,
    ) -> Ran:
        """The windows count the program's inputs, and then its results."""
        try:
            _, signature, tensors, traced = self._stage.rehearse(sizes)
        except TooLarge:
            return Ran(
                obstacle="inputs or the reference reads values, and the case is too large for that"
            )
        foreseen = Call.of(signature, self._effects_of(traced), tensors)
        wanted = [(traced.sources[index], first, shape) for index, first, shape in sources]
        sample = Sample(
            dict(sizes),
            *self._given(arrays, len(traced.effects.differentiable)),
            seed=int(variants.get("seed", 0)),
            upstream_layout=int(variants.get("upstream_layout", 0)),
            foreseen=replace(foreseen, storages=[]),
            sources=[(x, first, shape) for x, first, shape in wanted if isinstance(x, int)],
            windows=[
                (index - len(traced.sources), first, shape) for index, first, shape in windows
            ],
        )
        ran = self.execute(sample, 1, time_limit)
        if len(ran.sources) == len(sample.sources):
            read = iter(ran.sources)
            ran.sources = [next(read) if isinstance(x, int) else cut(x, *box) for x, *box in wanted]
        return self._for_engine(ran)

    def _effects_of(self, traced: Trace) -> Effects | None:
        return None if self._reference is None else traced.effects

    def _for_engine(self, ran: Ran) -> Ran:
        results = ran.results if self._reference is not None else [torch.tensor(True, device="cpu")]
        return replace(
            ran,
            faults=[fault for fault in ran.faults if not self.is_excused(*fault)],
            results=[*map(to_array, results)],
            deviations=[([*map(to_array, later)], cause) for later, cause in ran.deviations],
            sources=[*map(to_array, ran.sources)],
        )


def _drawn(rehearsal: Rehearsal) -> Sighting:
    drawing, signature, tensors, _ = rehearsal
    uses = [
        [
            (name, x.dtype)
            for name, x in zip(signature.names, tensors, strict=True)
            if index in drawing.origins_of(x)
        ]
        for index in range(len(drawing.draws))
    ]
    return Sighting(drawing.draws, uses)


def _upstream(rehearsal: Rehearsal) -> Sighting:
    effects = rehearsal.trace.effects
    names = Call(rehearsal.signature, effects, [], []).names()[len(rehearsal.tensors) :]
    draws = [Draw("real", shape, dtype) for shape, dtype in effects.upstream_forms()]
    return Sighting(draws, [[(name, draw.dtype)] for name, draw in zip(names, draws, strict=True)])


def _looks_random(tensor: torch.Tensor) -> bool:
    """Whether no value that could round is common, as the test against rounding noise needs."""
    if tensor.dtype not in NAMES or tensor.dtype.itemsize < 2 or not tensor.is_floating_point():
        return True
    values = tensor.detach()[(slice(16),) * (tensor.ndim - 1) + (slice(256),) * (tensor.ndim > 0)]
    rounding = [
        x
        for x in values.reshape(-1)[:256].tolist()
        if abs(math.frexp(x)[0]) not in (0, 0.5, math.inf)
    ]
    return max(Counter(rounding).values(), default=0) <= max(4, len(rounding) / 4)
