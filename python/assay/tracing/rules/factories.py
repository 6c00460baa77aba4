"""The ops that make a tensor from nothing but its shape and some numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from assay.tracing.rules.table import RULES, rule
from assay.tracing.values import Node, Number, Untranslatable, Value, dtype_of, full, iota, type_of

Dtype = torch.dtype | None


@rule("full")
def _full(shape: Sequence[int], number: Number, dtype: Dtype = None, **_: Any) -> Value:
    return full(shape, number, dtype or dtype_of(number))


@rule("empty", "empty_strided", "empty_permuted")
def _empty(shape: Sequence[int], *_: Any, dtype: Dtype = None, **__: Any) -> Value:
    dtype = dtype or torch.get_default_dtype()
    return Value(Node(f"unspecified({type_of(tuple(shape), dtype)})", [], False), shape, dtype)


@rule("fill")
def _fill(x: Value, value: Value | Number) -> Value:
    if isinstance(value, Value):
        return value.to(x.dtype).reshape(()).expand(x.shape)
    return full(x.shape, value, x.dtype)


def _add_relatives(name: str, *numbers: Number) -> None:
    """Adds the forms that take their dtype, or their shape too, from a tensor."""
    make: Callable[..., Value] = _empty if name == "empty" else _full

    def new(x: Value, shape: Sequence[int], *rest: Any, dtype: Dtype = None, **_: Any) -> Value:
        return make(shape, *numbers, *rest, dtype=dtype or x.dtype)

    RULES[f"new_{name}"] = new
    RULES[f"{name}_like"] = lambda x, *rest, **options: new(x, x.shape, *rest, **options)
    if numbers:
        RULES[name] = lambda shape, **options: make(shape, *numbers, **options)


_add_relatives("empty")
_add_relatives("full")
_add_relatives("zeros", 0.0)
_add_relatives("ones", 1.0)
RULES["new_empty_strided"] = RULES["new_empty"]
RULES["_efficientzerotensor"] = RULES["zeros"]
RULES["zero"] = lambda x: _fill(x, 0)
RULES["scalar_tensor"] = lambda number, dtype=None, **_: full(
    (), number, dtype or torch.get_default_dtype()
)


@rule("iota")
def _iota(length: int, start: Number, step: Number, dtype: torch.dtype, **_: Any) -> Value:
    counts = iota((length,))
    if isinstance(start, float) or isinstance(step, float):
        counts = counts.labelled(torch.float64 if dtype == torch.float64 else torch.float32)
    return (counts * step + start).to(dtype)


@rule("arange")
def _arange(*numbers: Number, dtype: Dtype = None, **_: Any) -> Value:
    start, end, step = (0, numbers[0], 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    length = max(math.ceil((end - start) / step), 0)
    if dtype and not dtype.is_floating_point and float in (type(start), type(step)):
        raise Untranslatable("with a start or a step that is a float, for integers")
    return _iota(length, start, step, dtype or dtype_of(start + end + step))
