"""Convolution and pooling."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from assay.tracing.along_axes import pad, product, reduced, windows
from assay.tracing.rules.indexing import gather, scatter
from assay.tracing.rules.reductions import position
from assay.tracing.rules.table import RULES, rule
from assay.tracing.values import (
    Number,
    Value,
    axis,
    compare,
    full,
    iota,
    replaced,
    where,
)

Ints = Sequence[int]


def _for_each(numbers: Ints | int, count: int) -> list[int]:
    numbers = [numbers] if isinstance(numbers, int) else list(numbers)
    return numbers * count if len(numbers) == 1 else numbers


class _Sliding(NamedTuple):
    """How a window slides along the last few axes."""

    size: Ints
    stride: Ints
    padding: Ints
    dilation: Ints
    #: Whether a last window that overhangs the padding counts.
    ceil_mode: bool = False

    @classmethod
    def of(
        cls,
        count: int,
        size: Ints,
        stride: Ints,
        padding: Any,
        dilation: Any,
        ceil_mode: bool = False,
    ) -> "_Sliding":
        size, stride, padding, dilation = (
            _for_each(numbers, count) for numbers in (size, stride or size, padding, dilation)
        )
        return cls(size, stride, padding, dilation, ceil_mode)

    def over(self, x: Value, fill: Number, overhang: Number | None = None) -> Value:
        """`x`, with a further axis for the taps along each of those."""
        first = x.rank - len(self.size)
        extents = x.shape[first:]
        for i, padding in enumerate(self.padding):
            x = pad(x, first + i, padding, padding, fill)
        for i, (extent, size, stride, padding, dilation) in enumerate(
            zip(extents, *self[:4], strict=True)
        ):
            room = extent + 2 * padding - dilation * (size - 1) - 1
            extra = -room % stride
            if self.ceil_mode and room + extra < extent + padding:
                x = pad(x, first + i, 0, extra, fill if overhang is None else overhang)
            x = windows(x, first + i, size, stride, dilation)
        return x

    def places(self, shape: Ints) -> Value:
        """The position of each tap among the merged last axes, or -1 in the padding."""
        area = shape[len(shape) - len(self.size) :]
        return self.over(iota((math.prod(area),)).reshape(area), -1)

    def spread(self, shape: Ints, places: Value, amounts: Value) -> Value:
        """Adds each amount to the element of a tensor of this shape that it has the place of."""
        leading = shape[: len(shape) - len(self.size)]
        merged = (*leading, math.prod(amounts.shape[len(leading) :]))
        zeros = full((*leading, math.prod(shape[len(leading) :])), 0, amounts.dtype)
        index = places.expand(amounts.shape).reshape(merged)
        return scatter("scatter_add", zeros, -1, index, amounts.reshape(merged)).reshape(shape)


@rule("convolution", "_convolution")
def _convolution(
    x: Value,
    w: Value,
    bias: Value | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    *_: Any,
) -> Value:
    count = x.rank - 2
    sliding = _Sliding.of(count, w.shape[2:], stride, padding, dilation)
    extra = _for_each(output_padding, count)
    if x.dtype != w.dtype or x.shape[1] != (w.shape[0] if transposed else w.shape[1] * groups):
        raise RuntimeError(f"{w.dtype}{list(w.shape)} is no filter for {x.dtype}{list(x.shape)}")
    shape = [x.shape[0], w.shape[1] * groups if transposed else w.shape[0]]
    for extent, size, step, border, gap, more in zip(x.shape[2:], *sliding[:4], extra, strict=True):
        span = gap * (size - 1) + 1 - 2 * border
        shape.append(
            (extent - 1) * step + span + more if transposed else (extent - span) // step + 1
        )
    if min(shape[2:]) < 1:
        raise RuntimeError(f"the filter {list(w.shape)} leaves nothing of {list(x.shape)}")
    own = ", ".join(f"w{dim}={extent}" for dim, extent in enumerate(w.shape))
    pairs = ", ".join(f"{axis(dim)}:w{dim}" for dim in range(2, x.rank))
    code = (
        f"{'conv_transpose' if transposed else 'conv'}({{0}}, reshape({{1}}, to=[{own}]), "
        f"window=[{pairs}], contract=[a1:w{0 if transposed else 1}], stride={sliding.stride}, "
        f"padding={sliding.padding}, dilation={sliding.dilation}, groups={groups}"
        f"{f', output_padding={extra}' if transposed else ''})"
    )
    y = x.apply(code, w, rounds=True).renamed(shape)
    return y if bias is None else y + bias.reshape((shape[1], *[1] * count))


def _filter_gradient(x: Value, grad: Value, sliding: _Sliding, groups: int) -> Value:
    """For a convolution that is not transposed."""
    taps = sliding.over(x, 0)
    for dim in range(2, x.rank):
        taps = taps.slice(dim, 0, grad.shape[dim])
    grouped = [v.reshape(replaced(v.shape, 1, groups, v.shape[1] // groups)) for v in (grad, taps)]
    summed = [(dim, dim) for dim in (0, *range(3, x.rank + 1))]
    total = product(grouped[0], grouped[1], summed, batch=[1])
    return total.reshape((grad.shape[1], *total.shape[2:]))


@rule("convolution_backward")
def _convolution_backward(
    grad: Value,
    x: Value,
    w: Value,
    _: Any,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    __: Ints,
    groups: int,
    wanted: Sequence[bool],
) -> Any:
    sliding = _Sliding.of(x.rank - 2, w.shape[2:], stride, padding, dilation)
    unused = [
        (extent + 2 * border - gap * (size - 1) - 1) % step
        for extent, size, step, border, gap in zip(x.shape[2:], *sliding[:4], strict=True)
    ]
    of_x = _convolution(grad, w, None, stride, padding, dilation, not transposed, unused, groups)
    for dim in range(2, x.rank):
        of_x = of_x.slice(dim, 0, x.shape[dim])
    of_w = _filter_gradient(*((grad, x) if transposed else (x, grad)), sliding, groups)
    of_bias = reduced("sum", grad, [0, *range(2, x.rank)], keeps_dims=False)
    return [
        each if is_wanted else None
        for each, is_wanted in zip((of_x, of_w, of_bias), wanted, strict=True)
    ]


def _max_pool(
    count: int,
    x: Value,
    size: Ints,
    stride: Ints = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Any:
    sliding = _Sliding.of(count, size, stride, padding, dilation, ceil_mode)
    taps = sliding.over(x, -math.inf if x.dtype.is_floating_point else torch.iinfo(x.dtype).min)
    merged = (*taps.shape[: x.rank], math.prod(sliding.size))
    chosen = position("argmax", taps.reshape(merged), -1, keepdim=True)
    places = gather(sliding.places(x.shape).expand(taps.shape).reshape(merged), -1, chosen)
    return reduced("max", taps, range(x.rank, taps.rank), keeps_dims=False), places.reshape(
        merged[:-1]
    )


def _max_pool_backward(count: int, grad: Value, x: Value, *options: Any) -> Value:
    return _Sliding.of(count, *options[:-1]).spread(x.shape, options[-1], grad)


def _divisors(x: Value, sliding: _Sliding, counts_padding: bool, given: int | None) -> Value | int:
    if given or (not sliding.ceil_mode and (counts_padding or not any(sliding.padding))):
        return given or math.prod(sliding.size)
    count = len(sliding.size)
    counted = sliding.over(full(x.shape[-count:], 1, torch.int32), int(counts_padding), overhang=0)
    return reduced("sum", counted, range(count, 2 * count), keeps_dims=False)


def _avg_pool(
    count: int,
    x: Value,
    size: Ints,
    stride: Ints = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    sliding = _Sliding.of(count, size, stride, padding, 1, ceil_mode)
    sums = reduced("sum", sliding.over(x, 0), range(x.rank, x.rank + count), keeps_dims=False)
    return sums / _divisors(x, sliding, counts_padding, divisor)


def _avg_pool_backward(
    count: int,
    grad: Value,
    x: Value,
    size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    *options: Any,
) -> Value:
    sliding = _Sliding.of(count, size, stride, padding, 1, ceil_mode)
    shares = (grad / _divisors(x, sliding, *options)).reshape((*grad.shape, *[1] * count))
    return sliding.spread(
        x.shape, sliding.places(x.shape), shares.expand((*grad.shape, *sliding.size))
    )


def _cells(extent: int, count: int) -> Value:
    """For each position along an axis, a 1 for each of the pool's cells that it is in."""
    place, cell = iota((extent, count), 0), iota((extent, count), 1)
    ends_after = compare("lt", place * count, (cell + 1) * extent)
    return where(compare("gt", (place + 1) * count, cell * extent) * ends_after, 1, 0)


@rule("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_avg_pool(x: Value, wanted: Ints) -> Value:
    first = x.rank - len(wanted)
    sizes = [extent // count for extent, count in zip(x.shape[first:], wanted, strict=True)]
    if [size * count for size, count in zip(sizes, wanted, strict=True)] == [*x.shape[first:]]:
        return _avg_pool(len(wanted), x, sizes)
    for count in wanted:
        # Each pass pools the first of those axes, and leaves it last.
        weights = _cells(x.shape[first], count)
        x = product(x, weights.labelled(x.dtype), [(first, 0)]) / reduced(
            "sum", weights, [0], keeps_dims=False
        )
    return x


@rule("_adaptive_avg_pool2d_backward", "_adaptive_avg_pool3d_backward")
def _adaptive_avg_pool_backward(grad: Value, x: Value) -> Value:
    # Along an axis that was not pooled, each cell is one element.
    for dim, (extent, count) in enumerate(zip(x.shape, grad.shape, strict=True)):
        if extent != count:
            cells = _cells(extent, count)
            shares = cells.labelled(x.dtype) / reduced("sum", cells, [0])
            order = [*range(dim), x.rank - 1, *range(dim, x.rank - 1)]
            grad = product(grad, shares, [(dim, 1)]).permute(order)
    return grad


for _count in (2, 3):
    RULES[f"max_pool{_count}d_with_indices"] = partial(_max_pool, _count)
    RULES[f"max_pool{_count}d_with_indices_backward"] = partial(_max_pool_backward, _count)
    RULES[f"avg_pool{_count}d"] = partial(_avg_pool, _count)
    RULES[f"avg_pool{_count}d_backward"] = partial(_avg_pool_backward, _count)
