"""The ops that copy elements from place to place."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from assay.tracing.along_axes import concat, pad, reduced
from assay.tracing.rules.table import RULES, rule
from assay.tracing.values import (
    Number,
    Shape,
    Untranslatable,
    Value,
    axis,
    broadcast_shape,
    compare,
    conformed,
    dtype_of,
    full,
    iota,
    promoted,
    replaced,
    where,
)
from assay.tracing.views import spliced


@rule("cat")
def _cat(parts: Sequence[Value], dim: int = 0) -> Value:
    dtype = promoted(parts)
    # PyTorch ignores an empty vector among tensors of any shape.
    parts = [part for part in parts if part.shape != (0,)] or parts
    return concat([part.labelled(dtype) for part in parts], parts[0].dim(dim))


@rule("stack")
def _stack(parts: Sequence[Value], dim: int = 0) -> Value:
    dim %= parts[0].rank + 1
    return _cat([x.reshape((*x.shape[:dim], 1, *x.shape[dim:])) for x in parts], dim)


@rule("flip", "rev")
def _flip(x: Value, dims: Sequence[int]) -> Value:
    for dim in dims if x.shape else ():
        x = x.apply(f"flip({{0}}, axis={axis(x.dim(dim))})")
    return x


@rule("roll")
def _roll(x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Value:
    if not dims:
        return _roll(x.flat(), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, map(x.dim, dims), strict=True):
        cut = -shift % max(x.shape[dim], 1)
        x = concat([x.slice(dim, cut, x.shape[dim]), x.slice(dim, 0, cut)], dim)
    return x


@rule("repeat")
def _repeat(x: Value, repeats: Sequence[int]) -> Value:
    pairs = list(zip(repeats, (1,) * (len(repeats) - x.rank) + x.shape, strict=True))
    apart = x.reshape([n for _, extent in pairs for n in (1, extent)])
    return apart.expand([n for pair in pairs for n in pair]).reshape([*map(math.prod, pairs)])


@rule("constant_pad_nd")
def _pad(x: Value, amounts: Sequence[int], value: Number = 0) -> Value:
    for i in range(len(amounts) // 2):
        x = pad(x, x.rank - 1 - i, amounts[2 * i], amounts[2 * i + 1], value)
    return x


def _triangle(comparison: str, x: Value, diagonal: int = 0) -> Value:
    matrix = x.shape[-2:]
    is_kept = compare(comparison, iota(matrix, 1) - iota(matrix, 0), diagonal)
    return where(is_kept, x, full((), 0, x.dtype))


RULES["triu"] = partial(_triangle, "ge")
RULES["tril"] = partial(_triangle, "le")


@rule("slice_scatter")
def _slice_scatter(
    x: Value,
    new: Value,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Value:
    first = slice(start, end).indices(x.shape[dim])[0]
    return spliced(x, new.to(x.dtype), x.dim(dim), first, step)


@rule("select_scatter")
def _select_scatter(x: Value, new: Value, dim: int, index: int) -> Value:
    dim = x.dim(dim)
    return spliced(x, new.to(x.dtype).reshape(replaced(x.shape, dim, 1)), dim, index % x.shape[dim])


RULES["slice_backward"] = lambda grad, shape, *rest: _slice_scatter(
    full(shape, 0, grad.dtype), grad, *rest
)
RULES["select_backward"] = lambda grad, shape, *rest: _select_scatter(
    full(shape, 0, grad.dtype), grad, *rest
)


def _cropped(x: Value, shape: Sequence[int], but: int = -1) -> Value:
    for dim, extent in enumerate(shape):
        x = x if dim == but else x.slice(dim, 0, extent)
    return x


@rule("gather")
def gather(x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    if not x.shape or not index.shape:
        return gather(x.flat(), 0, index.flat()).reshape(index.shape)
    dim = x.dim(dim)
    code = f"gather({{0}}, {{1}}, axis={axis(dim)})"
    return _cropped(x, index.shape, dim).apply(code, index, shape=index.shape)


def scatter(
    name: str, x: Value, dim: int, index: Value, new: Value | Number, **options: Any
) -> Value:
    """`name` is "scatter" or "scatter_add"."""
    if options:
        raise Untranslatable(f"with {next(iter(options))}=")
    if not x.shape:
        return scatter(name, x.flat(), 0, index, new).reshape(())
    if not index.shape:
        return scatter(name, x, dim, index.flat(), new.flat() if isinstance(new, Value) else new)
    dim = x.dim(dim)
    # An index past the end is dropped, so it fills out the lines that have none.
    new = _cropped(new, index.shape) if isinstance(new, Value) else full(index.shape, new, x.dtype)
    for other in range(x.rank):
        if other != dim:
            spare = x.shape[other] - index.shape[other]
            index, new = pad(index, other, 0, spare, x.shape[dim]), pad(new, other, 0, spare)
    code = f"{name}({{0}}, {{1}}, {{2}}, axis={axis(dim)})"
    return x.apply(code, index, new.to(x.dtype), rounds=name != "scatter")


RULES["scatter"] = partial(scatter, "scatter")
RULES["scatter_add"] = partial(scatter, "scatter_add")


@rule("scatter_reduce")
def _scatter_reduce(
    x: Value, dim: int, index: Value, new: Value, how: str, include_self: bool = True
) -> Value:
    if how != "sum" or not include_self:
        raise Untranslatable("but for a sum that includes the tensor itself")
    return scatter("scatter_add", x, dim, index, new)


@rule("index_select")
def _take(x: Value, dim: int, index: Value) -> Value:
    if not x.shape:
        return x
    dim = x.dim(dim)
    along = index.apply(f"reshape({{0}}, to=[{axis(dim)}={index.size}])")
    code = f"gather({{0}}, {{1}}, axis={axis(dim)})"
    return x.apply(code, along, shape=replaced(x.shape, dim, index.size))


@rule("embedding")
def _embedding(table: Value, index: Value, *_: Any) -> Value:
    return _take(table, 0, index).reshape((*index.shape, table.shape[1]))


@rule("searchsorted")
def _searchsorted(
    edges: Value,
    x: Value | Number,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Any = None,
) -> Value:
    x = x if isinstance(x, Value) else full((), x, dtype_of(x))
    if edges.rank > 1:
        edges = edges.reshape(replaced(edges.shape, edges.rank - 1, 1, edges.shape[-1]))
    is_past = compare("le" if right or side == "right" else "lt", edges, x.reshape((*x.shape, 1)))
    counts = is_past.labelled(torch.int32 if out_int32 else torch.int64)
    return reduced("sum", counts, [x.rank], keeps_dims=False)


RULES["bucketize"] = lambda x, edges, **options: _searchsorted(edges, x, **options)


class _Picks(NamedTuple):
    """Indexing by tensors, as a choice of rows once the indexed axes are merged into the first."""

    order: list[int]
    rows: Value
    chosen: Value
    #: The shape of the rows that are picked, and the order of those axes in PyTorch's result.
    shape: Shape
    result_order: list[int]

    @classmethod
    def of(cls, x: Value, indices: Sequence[Value | None]) -> "_Picks":
        given = {dim: index for dim, index in enumerate(indices) if index is not None}
        rest = [dim for dim in range(x.rank) if dim not in given]
        picked = broadcast_shape([index.shape for index in given.values()])
        merged = full(picked, 0, torch.int64)
        for place, (dim, index) in enumerate(given.items()):
            index = index.labelled(torch.int64)
            index = where(compare("lt", index, 0), index + x.shape[dim], index)
            merged = (merged * x.shape[dim] if place else merged) + index
        kept = [x.shape[dim] for dim in rest]
        rows = x.permute([*given, *rest]).reshape([math.prod(x.shape[dim] for dim in given), *kept])
        # The new axes take the place of the indexed ones if those are adjacent, or else come first.
        before = min(given) if max(given) - min(given) < len(given) else 0
        order = list(range(len(picked), len(picked) + len(rest)))
        order[before:before] = range(len(picked))
        return cls([*given, *rest], rows, merged.flat(), (*picked, *kept), order)


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(dim) for dim in range(len(order))]


@rule("index", "_unsafe_index")
def _index(x: Value, indices: Sequence[Value | None]) -> Value:
    picks = _Picks.of(x, indices)
    return _take(picks.rows, 0, picks.chosen).reshape(picks.shape).permute(picks.result_order)


@rule("index_put", "_unsafe_index_put", "_index_put_impl")
def _index_put(
    x: Value, indices: Sequence[Any], new: Value, accumulate: bool = False, *_: Any
) -> Value:
    new = new.to(x.dtype)
    if indices[0] is not None and indices[0].dtype == torch.bool:
        mask = indices[0].reshape(indices[0].shape + (1,) * (x.rank - indices[0].rank))
        return where(mask, x + new.reshape(()) if accumulate else new.reshape(()), x)
    picks = _Picks.of(x, indices)
    wanted = tuple(picks.shape[dim] for dim in picks.result_order)
    new = conformed(new.reshape(new.shape[max(new.rank - len(wanted), 0) :]), wanted, x.dtype)
    new = new.permute(_inverse(picks.result_order)).reshape(
        (picks.chosen.size, *picks.rows.shape[1:])
    )
    code = f"{'scatter_add' if accumulate else 'scatter'}({{0}}, {{1}}, {{2}}, axis=a0)"
    rows = picks.rows.apply(code, picks.chosen, new, rounds=accumulate)
    return rows.reshape([x.shape[dim] for dim in picks.order]).permute(_inverse(picks.order))
