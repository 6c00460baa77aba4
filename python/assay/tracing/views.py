"""The ops whose results share memory with their operands. PyTorch works out their shapes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from assay._dtypes import name_of
from assay.tracing.along_axes import concat, pad, windows
from assay.tracing.tensor import Traced, View
from assay.tracing.values import (
    Node,
    Untranslatable,
    Value,
    axis,
    compare,
    computed_in,
    full,
    iota,
    narrowing,
    where,
)

#: Each takes the view as PyTorch lays it out, and then the op's own arguments.
VIEWS: dict[str, Callable[..., View]] = {}


def view(*ops: str) -> Callable[[Callable[..., View]], Callable[..., View]]:
    def register(make: Callable[..., View]) -> Callable[..., View]:
        VIEWS.update(dict.fromkeys(ops, make))
        return make

    return register


@view("view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze", "alias", "detach")
@view("lift_fresh", "prims.view_of", "prims.split_dim", "prims.collapse_view", "prims.squeeze")
def _reshaped(like: torch.Tensor, x: Traced, *_: Any, **__: Any) -> View:
    shape, dtype, own = tuple(like.shape), like.dtype, x.dtype
    if dtype == own:
        return View(lambda base: base.reshape(shape), lambda base, new: new.reshape(base.shape))
    return View(lambda base: _bitcast(base, dtype), lambda _, new: _bitcast(new, own))


def _bitcast(x: Value, dtype: torch.dtype) -> Value:
    if x.dtype.itemsize != dtype.itemsize or torch.bool in (x.dtype, dtype):
        raise Untranslatable(f"from {x.dtype} to {dtype}")
    bits = Node(f"bitcast({{0}}, to={name_of(dtype)})", [Node(narrowing(x.dtype), [x.node])])
    return Value(Node(narrowing(computed_in(dtype)), [bits]), x.shape, dtype)


@view("permute", "prims.transpose")
def _permuted(_: torch.Tensor, x: Traced, dims: Sequence[int]) -> View:
    order = [dim % x.ndim for dim in dims]
    back = [order.index(dim) for dim in range(x.ndim)]
    return View(lambda base: base.permute(order), lambda _, new: new.permute(back))


@view("transpose", "t")
def _transposed(like: torch.Tensor, x: Traced, one: int = 0, other: int = -1) -> View:
    order = list(range(x.ndim))
    if order:
        order[one], order[other] = order[other], order[one]
    return _permuted(like, x, order)


@view("expand")
def _expanded(like: torch.Tensor, *_: Any, **__: Any) -> View:
    shape = tuple(like.shape)
    return View(lambda base: base.expand(shape))


@view("prims.broadcast_in_dim")
def _broadcast(_: torch.Tensor, x: Traced, shape: Sequence[int], dims: Sequence[int]) -> View:
    own = [x.shape[dims.index(dim)] if dim in dims else 1 for dim in range(len(shape))]
    return View(lambda base: base.reshape(own).expand(shape))


def spliced(base: Value, new: Value, dim: int, start: int, step: int = 1) -> Value:
    """The base, with the new elements in place of a slice of it."""
    extent, count = base.shape[dim], new.shape[dim]
    if count == 0:
        return base
    stop = start + (count - 1) * step + 1
    if step > 1:
        is_new = pad(full(new.shape, 1, torch.int32), dim, 0, 0, interior=step - 1)
        spaced = pad(new, dim, 0, 0, interior=step - 1)
        new = where(compare("ne", is_new, 0), spaced, base.slice(dim, start, stop))
    return concat([base.slice(dim, 0, start), new, base.slice(dim, stop, extent)], dim)


@view("slice")
def _sliced(
    _: torch.Tensor,
    x: Traced,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> View:
    dim %= x.ndim
    first, stop, step = slice(start, end, step).indices(x.shape[dim])
    return View(
        lambda base: base.slice(dim, first, stop, step),
        lambda base, new: spliced(base, new, dim, first, step),
    )


@view("select")
def _selected(like: torch.Tensor, x: Traced, dim: int, index: int) -> View:
    dim, index, shape = dim % x.ndim, index % x.shape[dim], tuple(like.shape)
    kept = (*shape[:dim], 1, *shape[dim:])
    return View(
        lambda base: base.slice(dim, index, index + 1).reshape(shape),
        lambda base, new: spliced(base, new.reshape(kept), dim, index),
    )


@view("unfold")
def _unfolded(_: torch.Tensor, x: Traced, dim: int, size: int, step: int) -> View:
    dim %= x.ndim
    return View(lambda base: windows(base, dim, size, step))


@view("diagonal")
def _diagonal(like: torch.Tensor, x: Traced, offset: int = 0, one: int = 0, other: int = 1) -> View:
    one, other, shape = one % x.ndim, other % x.ndim, tuple(like.shape)
    order = [dim for dim in range(x.ndim) if dim not in (one, other)] + [one, other]
    rows, cols = x.shape[one], x.shape[other]
    first = min(offset if offset >= 0 else -offset * cols, rows * cols)
    stop = first + max((shape[-1] - 1) * (cols + 1) + 1, 0)

    def read(base: Value) -> Value:
        merged = base.permute(order).reshape((*shape[:-1], rows * cols))
        return merged.slice(len(shape) - 1, first, stop, cols + 1)

    return View(read)


def strided(like: torch.Tensor, x: Traced) -> View:
    """For `as_strided`. This is a view of the storage, whatever part of that `x` is."""
    shape, strides = x.shared.value.shape, x.shared.strides
    order = sorted(range(len(shape)), key=lambda dim: -strides[dim])
    for place, dim in enumerate(order):
        if shape[dim] > 1 and strides[dim] != math.prod(
            shape[inner] for inner in order[place + 1 :]
        ):
            raise Untranslatable("of a tensor that is not dense")
    wanted = tuple(like.shape)
    places = full(wanted, int(like.storage_offset()), torch.int64)
    for dim, stride in enumerate(like.stride()):
        places = places + iota(wanted, dim) * stride

    def read(base: Value) -> Value:
        code = f"gather({{0}}, {{1}}, axis={axis(0)})"
        return base.permute(order).flat().apply(code, places.flat()).renamed(wanted)

    return View(read)
