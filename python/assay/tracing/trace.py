"""One call of a reference, forward and backward, as a program."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from assay._arguments import Argument, Signature
from assay._frames import user_line
from assay._outcomes import Undecided
from assay.tracing.program import write
from assay.tracing.tensor import Traced
from assay.tracing.tracer import Tracer
from assay.tracing.values import Untranslatable, Value, parameter

Form = tuple[tuple[int, ...], torch.dtype]


@dataclass(frozen=True)
class Effects:
    """What a call gives. Its results are the tensors returned, the updates, and the gradients."""

    #: The form of each tensor that is returned, and any plain value as it is. None is left out.
    returns: tuple[Any, ...]
    #: The indices of the arguments that are updated in place, and of those that get a gradient.
    updated: tuple[int, ...]
    trained: tuple[int, ...]
    #: The indices of the returned tensors that take an upstream gradient.
    differentiable: tuple[int, ...]
    names: tuple[str, ...]
    #: Whether part of a result may be unspecified.
    has_gaps: bool = False

    def upstream_forms(self) -> list[Form]:
        return [self.returns[index] for index in self.differentiable]


@dataclass(frozen=True)
class Trace:
    program: str
    effects: Effects
    #: For each input of the program: a tensor that the reference holds, or else an index among the
    #: call's tensors, which the upstream gradients follow.
    sources: tuple[int | torch.Tensor, ...]
    depends_on_values: bool
    #: Whether any of those is fp8, which the program declares as f32.
    takes_fp8: bool = False

    @property
    def results(self) -> tuple[str, ...]:
        return self.effects.names


def returned_by(result: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(result) if leaf is not None]


def result_name(index: int, count: int) -> str:
    return "result" if count == 1 else f"result{index}"


def trace(
    reference: Callable[..., Any], signature: Signature, tensors: Sequence[torch.Tensor]
) -> Trace:
    """The tensors may be on the meta device. Raises NeedsValues if that will not do."""
    tracer = Tracer()
    phase = "the reference"
    try:
        with torch.set_grad_enabled(any(x.requires_grad for x in tensors)), tracer.tracing():
            call = _Call(tracer, tensors)
            returned = returned_by(signature.call(reference, call.arguments))
            phase = "the reference's backward pass"
            effects, outputs = call.finish(returned, signature.names)
    except Untranslatable as error:
        line = user_line(traceback.extract_tb(error.__traceback__)) or _definition(reference)
        raise Undecided(f"the oracle cannot follow {error}, in {phase}\n  at {line}") from None
    text, parameters = write(outputs)
    effects = replace(effects, has_gaps="unspecified(" in text)
    indices = {id(tensor): index for index, tensor in enumerate(call.sources)}
    sources = tuple(indices.get(id(tensor), tensor) for tensor in parameters)
    takes_fp8 = any(x.is_floating_point() and x.element_size() == 1 for x in parameters)
    return Trace(text, effects, sources, tracer.has_read_values, takes_fp8)


def _definition(function: Any) -> str:
    code = getattr(getattr(function, "forward", function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


class _Call:
    def __init__(self, tracer: Tracer, tensors: Sequence[torch.Tensor]) -> None:
        self._tracer = tracer
        #: What each of the program's inputs may stand for.
        self.sources = list(tensors)
        self._given = [parameter(x) for x in tensors]
        self._plain = [Traced.of(v, x.stride()) for v, x in zip(self._given, tensors, strict=True)]
        self._leaves = {
            index: Traced.of(self._given[index]).requires_grad_()
            for index, x in enumerate(tensors)
            if x.requires_grad
        }
        self.arguments = [
            Argument.apply(self._leaves[index], [x]) if index in self._leaves else x
            for index, x in enumerate(self._plain)
        ]

    def finish(self, returned: list[Any], names: Sequence[str]) -> tuple[Effects, list[Value]]:
        results = {
            result_name(index, len(returned)): self._tracer.traced(x).read()
            for index, x in enumerate(returned)
            if isinstance(x, torch.Tensor)
        }
        labels, values = [*results], [*results.values()]
        updated = [i for i, x in enumerate(self._plain) if x.shared.value is not self._given[i]]
        labels += [names[index] for index in updated]
        values += [self._plain[index].read() for index in updated]
        differentiable = [
            index
            for index, x in enumerate(returned)
            if self._leaves and getattr(x, "requires_grad", False)
        ]
        trained = list(self._leaves) if differentiable else []
        labels += [f"{names[index]}.grad" for index in trained]
        values += self._gradients([returned[index] for index in differentiable])
        returns = [
            (tuple(x.shape), x.dtype) if isinstance(x, torch.Tensor) else x for x in returned
        ]
        if not values:
            raise NoResults
        return Effects(
            (*returns,), (*updated,), (*trained,), (*differentiable,), (*labels,)
        ), values

    def _gradients(self, outputs: list[torch.Tensor]) -> list[Value]:
        if not outputs:
            return []
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            upstream = [torch.empty(x.shape, dtype=x.dtype, device="meta") for x in outputs]
        self.sources += upstream
        grads = torch.autograd.grad(
            outputs,
            list(self._leaves.values()),
            [Traced.of(parameter(x)) for x in upstream],
            materialize_grads=True,
        )
        return [self._tracer.traced(grad).read() for grad in grads]


class NoResults(Exception):
    """The reference returns no tensor and updates none."""
