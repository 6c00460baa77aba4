"""Sums, extremes, moments and ranking."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from assay.tracing.along_axes import reduced
from assay.tracing.rules.table import RULES, rule
from assay.tracing.values import (
    Number,
    Untranslatable,
    Value,
    axis,
    compare,
    elementwise,
    function,
    replaced,
    where,
)

Dims = int | Sequence[int] | None
Dtype = torch.dtype | None


def dims_of(x: Value, dims: Dims) -> list[int]:
    """As in PyTorch, naming no dimension means all."""
    if isinstance(dims, int):
        dims = [dims]
    return [x.dim(dim) for dim in dims] if dims and x.shape else list(range(x.rank))


def _accumulated(x: Value, dtype: Dtype) -> Value:
    return x.to(dtype or (x.dtype if x.dtype.is_floating_point else torch.int64))


def _total(
    name: str, x: Value, dim: Dims = None, keepdim: bool = False, dtype: Dtype = None
) -> Value:
    return reduced(name, _accumulated(x, dtype), dims_of(x, dim), keepdim)


def _extreme(name: str, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    return reduced(name, x, dims_of(x, dim), keepdim)


RULES["sum"] = partial(_total, "sum")
RULES["mean"] = partial(_total, "mean")
RULES["amax"] = RULES["max.default"] = partial(_extreme, "max")
RULES["amin"] = RULES["min.default"] = partial(_extreme, "min")
RULES["any"] = lambda x, *rest, **named: _extreme("max", x.to(torch.bool), *rest, **named)
RULES["all"] = lambda x, *rest, **named: _extreme("min", x.to(torch.bool), *rest, **named)
RULES["prims.sum"] = lambda x, dims, **_: reduced("sum", x, dims, keeps_dims=False)


@rule("logsumexp")
def _logsumexp(x: Value, dim: Dims, keepdim: bool = False) -> Value:
    dims = dims_of(x, dim)
    top = reduced("max", x, dims)
    if top.size < x.size:
        shift = where(compare("eq", elementwise("abs", top), math.inf), 0, top)
        top = function("log", reduced("sum", function("exp", x - shift), dims)) + shift
    return reduced("sum", top, dims, keepdim)


def _running(name: str, x: Value, dim: int, dtype: Dtype = None) -> Value:
    x = _accumulated(x, dtype)
    return x.apply(f"{name}({{0}}, axis={axis(x.dim(dim))})", rounds=True) if x.shape else x


RULES["cumsum"] = partial(_running, "cumsum")
RULES["cumprod"] = partial(_running, "cumprod")


@rule("aten.prod")
def _prod(x: Value, dim: int | None = None, keepdim: bool = False, dtype: Dtype = None) -> Value:
    x, dim = (x.flat(), 0) if dim is None or not x.shape else (x, x.dim(dim))
    last = _running("cumprod", x, dim, dtype).slice(dim, x.shape[dim] - 1, x.shape[dim])
    return last if keepdim else last.reshape(replaced(x.shape, dim))


@rule("var_mean.correction")
def var_mean(
    x: Value, dim: Dims = None, *, correction: Number | None = None, keepdim: bool = False
) -> tuple[Value, Value]:
    dims = dims_of(x, dim)
    mean = reduced("mean", x, dims)
    centred = x - mean
    if correction == 0:
        variance = reduced("mean", centred * centred, dims, keepdim)
    else:
        count = math.prod(x.shape[d] for d in dims) - (1 if correction is None else correction)
        variance = reduced("sum", centred * centred, dims, keepdim) / max(count, 0)
    return variance, mean.reshape(variance.shape)


RULES["var.correction"] = lambda *args, **named: var_mean(*args, **named)[0]
RULES["std.correction"] = lambda *args, **named: function("sqrt", var_mean(*args, **named)[0])


@rule("linalg_vector_norm")
def _norm(
    x: Value, order: Number = 2, dim: Dims = None, keepdim: bool = False, dtype: Dtype = None
) -> Value:
    x, dims = x.to(dtype or x.dtype), dims_of(x, dim)
    if order == 2:
        return function("sqrt", reduced("sum", x * x, dims, keepdim))
    magnitudes = elementwise("abs", x)
    if math.isinf(order):
        return reduced("max" if order > 0 else "min", magnitudes, dims, keepdim)
    if order == 0:
        return reduced("sum", x.to(torch.bool).to(x.dtype), dims, keepdim)
    total = reduced("sum", RULES["pow"](magnitudes, order), dims, keepdim)
    return RULES["pow"](total, 1 / order)  # type: ignore[no-any-return]


def ranked(x: Value, dim: int, count: int, descending: bool, stable: bool) -> tuple[Value, Value]:
    if not 0 <= count <= x.shape[dim]:
        raise RuntimeError(f"the first {count} of {x.shape[dim]} elements were asked for")
    options = f"axis={axis(dim)}, descending={descending}, stable={stable}, k={count}".lower()
    shape = replaced(x.shape, dim, count)
    indices = x.apply(f"argsort({{0}}, {options})", shape=shape)
    indices.dtype = torch.int64
    indices.node.is_exact &= stable
    indices.node.widths = frozenset()
    return x.apply(f"sort({{0}}, {options})", shape=shape), indices


@rule("sort")
def _sort(x: Value, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    return ranked(x, x.dim(dim), x.shape[dim], descending, bool(stable))


@rule("topk")
def _topk(x: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if not sorted and k > 1:
        raise Untranslatable("with sorted=False, which leaves the order open: sort both results")
    return ranked(x, x.dim(dim), k, largest, stable=False)


def position(name: str, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    """`name` is "argmax" or "argmin". Among equal values, any position is right."""
    if dim is None or not x.shape:
        return position(name, x.flat(), 0).reshape([1] * x.rank if keepdim else [])
    dim = x.dim(dim)
    found = x.apply(f"{name}({{0}}, axis={axis(dim)})")
    found.dtype = torch.int64
    found.node.is_exact = False
    found.node.widths = frozenset()
    return found.renamed(replaced(x.shape, dim, *[1] * keepdim))


def _extreme_and_position(name: str, x: Value, dim: int, keepdim: bool = False) -> Any:
    return _extreme(name, x, dim, keepdim), position(f"arg{name}", x, dim, keepdim)


for _name in ("max", "min"):
    RULES[f"arg{_name}"] = partial(position, f"arg{_name}")
    RULES[f"{_name}.dim"] = partial(_extreme_and_position, _name)
