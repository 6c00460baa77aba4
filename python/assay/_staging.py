"""Calls the user's `inputs` and traces the reference, at one set of sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from assay._arguments import BadInputs, Inputs, Signature
from assay._draws import Drawing
from assay._frames import explain
from assay._modes import OnHost
from assay._outcomes import Undecided
from assay.tracing import trace as tracing
from assay.tracing.program import NeedsValues
from assay.tracing.trace import Effects, NoResults, Trace

Sizes = Mapping[str, int]

_MOST_TRACES = 64
#: The most elements of a case whose values must be made to learn its shapes or its program.
_MOST_FORESEEN = 1 << 25
#: With no reference, a run that draws no finding gives this program's one result.
_NO_REFERENCE = Trace(
    "program none\noutput constant(i1, true)\n", Effects((), (), (), (), ("the run",)), (), False
)


class Rehearsal(NamedTuple):
    """A case with stand-ins for its draws. Its large tensors have no values."""

    drawing: Drawing
    signature: Signature
    tensors: list[torch.Tensor]
    trace: Trace


class TooLarge(Exception):
    """Values are needed to go on, and there would be too many. It holds the draws so far."""


class Stage:
    def __init__(self, inputs: Inputs, reference: Callable[..., Any] | None) -> None:
        self._inputs = inputs
        self._reference = reference
        self._traces: dict[Any, tuple[Signature, Trace]] = {}

    def rehearse(self, sizes: Sizes, tracks: bool = False, seed: int = 0) -> Rehearsal:
        drawing = Drawing(far="meta", tracks=tracks)
        try:
            signature, tensors = self._inputs.make(sizes, drawing, seed)
        except (RuntimeError, TypeError):
            # Some ops need values. Any mistake of the user's shows again below.
            pass
        except Exception as error:
            raise self._blame("inputs", sizes, error) from error
        else:
            try:
                return Rehearsal(drawing, signature, tensors, self.trace(sizes, signature, tensors))
            except NeedsValues:
                pass
        if sum(math.prod(draw.shape) for draw in drawing.draws) > _MOST_FORESEEN:
            raise TooLarge(drawing.draws)
        drawing = Drawing(tracks=tracks)
        signature, tensors = self.make(sizes, drawing, seed)
        return Rehearsal(drawing, signature, tensors, self.trace(sizes, signature, tensors))

    def make(
        self, sizes: Sizes, drawing: Drawing, seed: int
    ) -> tuple[Signature, list[torch.Tensor]]:
        try:
            return self._inputs.make(sizes, drawing, seed)
        except BadInputs as error:
            raise TypeError(*error.args) from None
        except Exception as error:
            raise self._blame("inputs", sizes, error) from error

    def _blame(self, who: str, sizes: Sizes, error: Exception) -> Exception:
        named = ", ".join(
            f"{name}={value}" for name, value in {**sizes, **self._inputs.setting}.items()
        )
        text = f"{who} fails{f' at {named}' if named else ''} with {explain(error)}"
        return TypeError(text) if isinstance(error, TypeError) else ValueError(text)

    def trace(self, sizes: Sizes, signature: Signature, tensors: list[torch.Tensor]) -> Trace:
        if self._reference is None:
            return _NO_REFERENCE
        key = (*sizes.items(), forms_of(tensors))
        if key in self._traces and self._traces[key][0] == signature:
            return self._traces[key][1]
        try:
            made = tracing.trace(self._reference, signature, tensors)
        except NoResults:
            raise ValueError("the reference returns no tensor and updates none") from None
        except (NeedsValues, Undecided):
            raise
        except Exception as error:
            raise self._explain_failed_trace(sizes, signature, tensors, error) from error
        if len(self._traces) >= _MOST_TRACES:
            del self._traces[next(iter(self._traces))]
        if not made.depends_on_values:
            self._traces[key] = (signature, made)
        return made

    def _explain_failed_trace(
        self, sizes: Sizes, signature: Signature, tensors: list[torch.Tensor], error: Exception
    ) -> Exception:
        """A run on real tensors tells a fault of the reference's from a limit of the tracer's."""
        assert self._reference is not None
        if any(x.is_meta for x in tensors):
            return self._blame("the reference", sizes, error)
        try:
            with OnHost():
                signature.call(self._reference, [x.clone() for x in tensors])
        except Exception as own:
            return self._blame("the reference", sizes, own)
        return Undecided(f"the reference runs, but it cannot be traced: {explain(error)}")


def forms_of(tensors: Sequence[torch.Tensor]) -> tuple[Any, ...]:
    return tuple((x.shape, x.stride(), x.dtype, x.requires_grad) for x in tensors)
