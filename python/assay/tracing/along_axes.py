"""The operations of a tensor program that work along some axes of a value."""

from collections.abc import Sequence

from assay.tracing.values import Number, Value, axis, full, names, replaced


def concat(parts: Sequence[Value], dim: int) -> Value:
    most_operands = 8
    parts = [part for part in parts if part.shape[dim] > 0] or parts[:1]
    if len(parts) > most_operands:
        starts = range(0, len(parts), most_operands)
        return concat([concat(parts[at : at + most_operands], dim) for at in starts], dim)
    if len(parts) == 1:
        return parts[0]
    if len({replaced(part.shape, dim) for part in parts}) > 1:
        raise RuntimeError(f"the shapes {[list(part.shape) for part in parts]} cannot be joined")
    operands = ", ".join(f"{{{i}}}" for i in range(len(parts)))
    shape = replaced(parts[0].shape, dim, sum(part.shape[dim] for part in parts))
    return parts[0].apply(f"concat({operands}, axis={axis(dim)})", *parts[1:], shape=shape)


def pad(x: Value, dim: int, low: int, high: int, fill: Number = 0, interior: int = 0) -> Value:
    if low == high == interior == 0:
        return x
    extent = x.shape[dim] + low + high + interior * max(x.shape[dim] - 1, 0)
    code = f"pad({{0}}, {{1}}, axis={axis(dim)}, low={low}, high={high}, interior={interior})"
    return x.apply(code, full((), fill, x.dtype), shape=replaced(x.shape, dim, extent))


def windows(x: Value, dim: int, size: int, stride: int, dilation: int = 1) -> Value:
    """The axis comes to count sliding windows, and a new last axis runs within each."""
    count = (x.shape[dim] - dilation * (size - 1) - 1) // stride + 1
    if count < 1:
        raise RuntimeError(f"a window of {size} does not fit in {x.shape[dim]} elements")
    code = (
        f"windows({{0}}, axis={axis(dim)}, taps={axis(x.rank)}, size={size}, stride={stride}, "
        f"dilation={dilation})"
    )
    return x.apply(code, shape=(*replaced(x.shape, dim, count), size))


def reduced(name: str, x: Value, dims: Sequence[int], keeps_dims: bool = True) -> Value:
    """`name` is "sum", "mean", "max" or "min"."""
    if not dims or not x.shape:
        return x
    shape = [1 if d in dims else n for d, n in enumerate(x.shape) if keeps_dims or d not in dims]
    if all(x.shape[dim] == 1 for dim in dims):
        return x.reshape(shape)
    code = f"reduce_{name}({{0}}, over={names(sorted(dims))})"
    return x.apply(code, rounds=name in ("sum", "mean")).renamed(shape)


def product(
    a: Value, b: Value, contract: Sequence[tuple[int, int]], batch: Sequence[int] = ()
) -> Value:
    """The result has the batch axes, then the rest of `a`, and then the rest of `b`."""
    if a.dtype != b.dtype or any(a.shape[i] != b.shape[j] for i, j in contract):
        raise RuntimeError(
            f"{a.dtype}{list(a.shape)} and {b.dtype}{list(b.shape)} cannot be multiplied"
        )
    own = ", ".join(f"b{dim}={extent}" for dim, extent in enumerate(b.shape))
    right = b.apply(f"reshape({{0}}, to=[{own}])")
    pairs = [
        ", ".join(f"{axis(i)}:b{j}" for i, j in each)
        for each in (contract, zip(batch, batch, strict=True))
    ]
    shape = [a.shape[dim] for dim in batch]
    for side, x in enumerate((a, b)):
        used = {*batch, *(pair[side] for pair in contract)}
        shape += [extent for dim, extent in enumerate(x.shape) if dim not in used]
    code = f"dot_general({{0}}, {{1}}, contract=[{pairs[0]}], batch=[{pairs[1]}])"
    return a.apply(code, right, rounds=True).renamed(shape)
