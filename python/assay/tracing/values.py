"""The values of a tensor program, with PyTorch's dtypes, broadcasting and promotion."""

from __future__ import annotations

import ctypes
import itertools
import math
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import torch

from assay._dtypes import HALVES, name_of

Shape = tuple[int, ...]
Number = bool | int | float

_serials = itertools.count()
_EXACT_FOR_FLOATS = frozenset({"neg", "abs", "max", "min", "round", "floor", "ceil", "select"})


class Untranslatable(Exception):
    """An op, or this use of it, has no counterpart in a tensor program."""


@cache
def computed_in(dtype: torch.dtype) -> torch.dtype:
    """A reference is a function of real numbers, so narrow dtypes only store its values."""
    name_of(dtype)
    if dtype.itemsize >= 4 or dtype == torch.bool:
        return torch.int64 if dtype == torch.uint32 else dtype
    return torch.float32 if dtype.is_floating_point else torch.int32


def axis(dim: int) -> str:
    return f"a{dim}"


def names(dims: Sequence[int]) -> str:
    return f"[{', '.join(map(axis, dims))}]"


@cache
def axes(shape: Shape) -> str:
    return f"[{', '.join(f'{axis(dim)}={extent}' for dim, extent in enumerate(shape))}]"


def type_of(shape: Shape, dtype: torch.dtype) -> str:
    return name_of(computed_in(dtype)) + (axes(shape) if shape else "")


class Node:
    """One statement of a program. Its code has a `{0}` and so on for each operand."""

    __slots__ = ("code", "is_exact", "number", "operands", "serial", "source", "widths")

    def __init__(self, code: str, operands: Sequence[Node], is_exact: bool = True) -> None:
        self.code = code
        self.operands = operands
        self.serial = next(_serials)
        #: Whether every right kernel has the very same value.
        self.is_exact: bool = is_exact and all(operand.is_exact for operand in operands)
        #: The dtypes of the float tensors that it is computed from.
        self.widths: frozenset[torch.dtype] = frozenset().union(*(x.widths for x in operands))
        #: The value throughout, for a constant.
        self.number: Number | None = None
        #: The tensor that it stands for, for a parameter.
        self.source: torch.Tensor | None = None


class Value:
    """A node as a tensor of some dtype. Its axes are always named a0, a1 and so on."""

    __slots__ = ("dtype", "node", "shape")

    def __init__(self, node: Node, shape: Sequence[int], dtype: torch.dtype) -> None:
        self.node = node
        self.shape = tuple(shape)
        self.dtype = dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def dim(self, dim: int) -> int:
        """The same axis, counted from the front."""
        if not -max(self.rank, 1) <= dim < max(self.rank, 1):
            raise IndexError(f"a tensor of shape {list(self.shape)} has no dimension {dim}")
        return dim % max(self.rank, 1)

    def apply(
        self, code: str, *others: Value, shape: Sequence[int] | None = None, rounds: bool = False
    ) -> Value:
        """A statement with this as its first operand, and with the same dtype."""
        is_exact = not (rounds and self.dtype.is_floating_point)
        node = Node(code, [self.node, *(other.node for other in others)], is_exact)
        return Value(node, self.shape if shape is None else shape, self.dtype)

    def renamed(self, shape: Sequence[int] | None = None) -> Value:
        """For the result of an operation that leaves its axes under other names."""
        shape = self.shape if shape is None else tuple(shape)
        return self.apply(f"reshape({{0}}, to={axes(shape)})", shape=shape)

    def moved(self, code: str, shape: Sequence[int]) -> Value:
        if self.node.number is not None:
            return full(shape, self.node.number, computed_in(self.dtype)).labelled(self.dtype)
        return self.apply(code, shape=shape)

    def reshape(self, shape: Sequence[int]) -> Value:
        shape = tuple(shape)
        if shape == self.shape:
            return self
        return self.moved(f"reshape({{0}}, to={axes(shape)})", shape)

    def flat(self) -> Value:
        return self.reshape((self.size,))

    def permute(self, order: Sequence[int]) -> Value:
        shape = [self.shape[dim] for dim in order]
        long = [dim for dim in order if self.shape[dim] != 1]
        if long == sorted(long):
            return self.reshape(shape)
        return self.moved(
            f"reshape(transpose({{0}}, to={names(order)}), to={axes((*shape,))})", shape
        )

    def expand(self, shape: Sequence[int]) -> Value:
        shape = tuple(shape)
        if broadcast_shape([self.shape, shape]) != shape:
            raise RuntimeError(f"the shape {list(self.shape)} cannot expand to {list(shape)}")
        if self.size == math.prod(shape):
            return self.reshape(shape)
        own = names(range(len(shape) - self.rank, len(shape)))
        return self.moved(f"broadcast_in_dim({{0}}, to={axes(shape)}, axes={own})", shape)

    def slice(self, dim: int, start: int, stop: int, step: int = 1) -> Value:
        length = len(range(start, stop, step))
        if length == self.shape[dim]:
            return self
        code = (
            f"slice({{0}}, axis={axis(dim)}, start={start}, stop={max(start, stop)}, step={step})"
        )
        return self.moved(code, replaced(self.shape, dim, length))

    def labelled(self, dtype: torch.dtype) -> Value:
        """The same real numbers as another dtype. Nothing is rounded to a narrow one."""
        if computed_in(dtype) == computed_in(self.dtype):
            return Value(self.node, self.shape, dtype)
        if self.node.number is not None and dtype.is_floating_point:
            return full(self.shape, self.node.number, computed_in(dtype)).labelled(dtype)
        code = f"convert({{0}}, to={name_of(computed_in(dtype))})"
        return Value(Node(code, [self.node]), self.shape, dtype)

    def to(self, dtype: torch.dtype) -> Value:
        """As `Tensor.to`."""
        if dtype == self.dtype or dtype == computed_in(dtype):
            return self.labelled(dtype)
        if self.node.number is not None:
            return full(self.shape, self.node.number, dtype)
        # Any step on halves may round to that half already.
        if dtype in HALVES and self.node.widths == {dtype}:
            return self.labelled(dtype)
        stored = Node(narrowing(dtype), [self.node])
        widened = Node(f"convert({{0}}, to={name_of(computed_in(dtype))})", [stored])
        if dtype in HALVES:
            widened.widths = frozenset({dtype})
        return Value(widened, self.shape, dtype)

    def __add__(self, other: Value | Number) -> Value:
        return elementwise("add", self, other)

    def __radd__(self, other: Number) -> Value:
        return elementwise("add", other, self)

    def __sub__(self, other: Value | Number) -> Value:
        return elementwise("sub", self, other)

    def __rsub__(self, other: Number) -> Value:
        return elementwise("sub", other, self)

    def __mul__(self, other: Value | Number) -> Value:
        return elementwise("mul", self, other)

    def __rmul__(self, other: Number) -> Value:
        return elementwise("mul", other, self)

    def __truediv__(self, other: Value | Number) -> Value:
        return elementwise("div", self, other, in_floats=True)

    def __rtruediv__(self, other: Number) -> Value:
        return elementwise("div", other, self, in_floats=True)

    def __neg__(self) -> Value:
        return elementwise("neg", self)


def narrowing(dtype: torch.dtype) -> str:
    """The code that converts a value to the dtype."""
    return f"convert({{0}}, to={name_of(dtype)})"


def replaced(shape: Sequence[int], dim: int, *extents: int) -> Shape:
    return (*shape[:dim], *extents, *shape[dim + 1 :])


def parameter(tensor: torch.Tensor) -> Value:
    shape = tuple(tensor.shape)
    node = Node(type_of(shape, tensor.dtype), [])
    node.source = tensor
    if tensor.dtype.is_floating_point and (shape or tensor.dtype in HALVES):
        node.widths = frozenset({tensor.dtype})
    return Value(node, shape, tensor.dtype)


def full(shape: Sequence[int], number: Number, dtype: torch.dtype) -> Value:
    if dtype == torch.float32:
        number = ctypes.c_float(number).value
    elif dtype == torch.float64:
        number = float(number)
    elif dtype.is_floating_point:
        number = torch.tensor(number, dtype=torch.float64, device="cpu").to(dtype).item()
    elif dtype == torch.bool:
        number = int(bool(number))
    else:
        limits = torch.iinfo(dtype)
        number = (int(number) - limits.min) % (1 << limits.bits) + limits.min
    node = Node(f"constant({type_of(tuple(shape), dtype)}, {number!r})", [])
    node.number = number
    return Value(node, shape, dtype)


def iota(shape: Sequence[int], dim: int = 0) -> Value:
    code = f"iota({type_of(tuple(shape), torch.int64)}, axis={axis(dim)})"
    return Value(Node(code, []), shape, torch.int64)


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    extents = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        others = set(column) - {1}
        if len(others) > 1:
            raise RuntimeError(f"the shapes {[list(shape) for shape in shapes]} do not broadcast")
        extents.append(others.pop() if others else 1)
    return tuple(reversed(extents))


def dtype_of(number: Number) -> torch.dtype:
    if isinstance(number, complex):
        raise Untranslatable("of a complex number")
    if isinstance(number, bool):
        return torch.bool
    return torch.int64 if isinstance(number, int) else torch.get_default_dtype()


def promoted(operands: Sequence[Value | Number]) -> torch.dtype:
    """As in PyTorch, a number or a tensor with no axes counts only if it is of a higher kind."""
    tiers: tuple[list[torch.dtype], ...] = ([], [], [])
    for x in operands:
        if isinstance(x, Value):
            tiers[0 if x.shape else 1].append(x.dtype)
        else:
            tiers[2].append(dtype_of(x))
    dtypes = [reduce(torch.promote_types, dict.fromkeys(tier)) for tier in tiers if tier]
    return max(dtypes, key=lambda dtype: (dtype.is_floating_point, dtype != torch.bool))


def conformed(x: Value | Number, shape: Shape, dtype: torch.dtype) -> Value:
    if isinstance(x, Value):
        return x.labelled(dtype).expand(shape)
    return full(shape, x, computed_in(dtype)).labelled(dtype)


def _common(operands: Sequence[Any], dtype: torch.dtype, *shapes: Shape) -> list[Value]:
    shape = broadcast_shape([*shapes, *(x.shape for x in operands if isinstance(x, Value))])
    return [conformed(x, shape, dtype) for x in operands]


def elementwise(name: str, *operands: Value | Number, in_floats: bool = False) -> Value:
    dtype = promoted(operands)
    if in_floats and not dtype.is_floating_point:
        dtype = torch.get_default_dtype()
    if dtype == torch.bool:
        name = {"add": "or", "mul": "and"}.get(name, name)
    first, *others = _common(operands, dtype)
    # A step that changes nothing would still widen the radii.
    neutral = {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(name)
    if neutral is not None and others[0].node.number == neutral:
        return first
    if name in ("add", "mul") and first.node.number == neutral:
        return others[0]
    code = f"{name}({{0}}{', {1}' if others else ''})"
    result = first.apply(code, *others, rounds=name not in _EXACT_FOR_FLOATS)
    may_wrap = not dtype.is_floating_point and name in ("add", "sub", "mul", "neg", "shl", "not")
    return result.labelled(computed_in(dtype)).to(dtype) if may_wrap else result


def function(name: str, x: Value | Number) -> Value:
    return elementwise(name, x, in_floats=True)


def compare(name: str, a: Value | Number, b: Value | Number) -> Value:
    dtype = promoted((a, b))
    # PyTorch rounds a number to the half that it is compared with.
    rounded = [
        x if isinstance(x, Value) or dtype not in HALVES else full((), x, dtype) for x in (a, b)
    ]
    left, right = _common(rounded, dtype)
    node = Node(f"{name}({{0}}, {{1}})", [left.node, right.node])
    node.widths = frozenset()
    return Value(node, left.shape, torch.bool)


def where(condition: Value, a: Value | Number, b: Value | Number) -> Value:
    dtype = promoted((a, b))
    stored = [x if isinstance(x, Value) else full((), x, dtype) for x in (a, b)]
    yes, no = _common(stored, dtype, condition.shape)
    return yes.apply("select({1}, {0}, {2})", conformed(condition, yes.shape, torch.bool), no)
