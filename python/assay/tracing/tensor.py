"""Tensors that hold a program's values in place of data, and that alias as real ones do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from assay.tracing.program import evaluate
from assay.tracing.values import Untranslatable, Value, iota


class View(NamedTuple):
    read: Callable[[Value], Value]
    #: Gives the base with the view's new elements in it, if there is a simpler way than a scatter.
    write: Callable[[Value, Value], Value] | None = None

    def written(self, base: Value, new: Value) -> Value:
        if self.write:
            return self.write(base, new)
        places = self.read(iota((base.size,)).reshape(base.shape))
        flat = base.flat().apply("scatter({0}, {1}, {2}, axis=a0)", places.flat(), new.flat())
        return flat.reshape(base.shape)


class Storage:
    """The value that a tensor and its views share. An update in place replaces it."""

    def __init__(self, value: Value, strides: Sequence[int]) -> None:
        self.value = value
        self.strides = tuple(strides)


class Traced(torch.Tensor):
    """It claims to be on the CPU, whose ops are the plainest."""

    shared: Storage
    views: tuple[View, ...]

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def of(cls, value: Value, strides: Sequence[int] | None = None) -> Traced:
        tensor = cls._blank(value.shape, strides, None, value.dtype)
        tensor.shared = Storage(value, tensor.stride())
        tensor.views = ()
        return tensor

    @classmethod
    def _blank(
        cls,
        shape: Sequence[int],
        strides: Sequence[int] | None,
        offset: int | None,
        dtype: torch.dtype,
    ) -> Traced:
        tensor: Traced = torch.Tensor._make_wrapper_subclass(
            cls, shape, strides, offset, dtype=dtype, device=torch.device("cpu")
        )
        # Compiled code would otherwise follow a null pointer.
        torch._C._set_throw_on_mutable_data_ptr(tensor)
        return tensor

    def viewed(self, view: View, like: torch.Tensor) -> Traced:
        """`like` has the view's shape, strides and dtype."""
        tensor = self._blank(like.shape, like.stride(), int(like.storage_offset()), like.dtype)
        tensor.shared = self.shared
        tensor.views = (*self.views, view)
        return tensor

    def read(self) -> Value:
        value = self.shared.value
        for view in self.views:
            value = view.read(value)
        return value

    def write(self, value: Value) -> None:
        bases = [self.shared.value]
        for view in self.views[:-1]:
            bases.append(view.read(bases[-1]))
        value = value.to(self.dtype).expand(self.shape)
        for view, base in reversed(list(zip(self.views, bases, strict=False))):
            value = view.written(base, value)
        self.shared.value = value

    def tolist(self) -> Any:
        return torch.ops.aten.lift(self).tolist()

    def numpy(self, *, force: bool = False) -> Any:
        raise Untranslatable("Tensor.numpy")

    def data_ptr(self) -> int:
        raise Untranslatable("a kernel that is not one of PyTorch's ops")

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"traced({self.dtype}, {list(self.shape)})"

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # This is reached only after the trace, by a table that the reference has put in a cache.
        args, kwargs = tree_map_only(Traced, lambda x: evaluate(x.read()), (args, kwargs or {}))
        return func(*args, **kwargs)
