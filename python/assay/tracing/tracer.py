"""The dispatch mode that sends each op to its rule."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel

from assay._modes import DispatchMode, OnHost
from assay.tracing.program import evaluate
from assay.tracing.rules import RULES
from assay.tracing.tensor import Traced
from assay.tracing.values import Untranslatable, Value, full, parameter
from assay.tracing.views import VIEWS, strided

#: A program may have 100,000 operations, and an op becomes a few of those.
MOST_OPS = 30_000
_READERS: dict[str, Any] = {
    "_local_scalar_dense": torch.Tensor.item,
    "prims.item": torch.Tensor.item,
    "lift": lambda x: x,
    "equal": torch.equal,
    "nonzero": torch.nonzero,
    "repeat_interleave.Tensor": torch.repeat_interleave,
    "bincount": torch.bincount,
    "_unique2": torch._unique2,
}
_TABLES: dict[str, dict[str, Any]] = {"rules": RULES, "views": VIEWS, "readers": _READERS}


@cache
def _name_in(func: Any, table: str) -> str | None:
    """The name under which a table has the op, or the op that it does in place."""
    name = func._schema.name.partition("::")[2]
    plain = name.removesuffix("_") if not name.endswith("__") else name.replace("__i", "__", 1)
    keys = _TABLES[table]
    tried = [f"{func.namespace}.{plain}", f"{plain}.{func._overloadname}", plain]
    is_known = func.namespace in ("aten", "prims")
    return next((key for key in tried if key in keys and is_known), None)


@cache
def _is_in_place(func: Any) -> bool:
    arguments = func._schema.arguments
    return bool(arguments and arguments[0].alias_info and arguments[0].alias_info.is_write)


class _WithoutAutocast(OnHost):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # It would leave tensors that claim to be on the CPU as they are.
        if torch.is_autocast_enabled("cuda"):
            raise Untranslatable(
                "autocast on cuda: turn it on in the subject alone, and write the casts out"
            )
        return super().__torch_function__(func, types, args, kwargs)


class Tracer(DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        #: Whether the program is right only for the values that it was traced with.
        self.has_read_values = False
        self._captured: dict[int, tuple[torch.Tensor, Traced]] = {}
        self._decomposing: list[Any] = []
        self._ops = 0

    @contextmanager
    def tracing(self) -> Iterator[None]:
        # Autograd then replays a view's own op, where it would use as_strided.
        replaying = torch.autograd.grad_mode._force_original_view_tracking(True)
        with replaying, sdpa_kernel(SDPBackend.MATH), _WithoutAutocast(), self:
            yield

    def traced(self, tensor: torch.Tensor) -> Traced:
        """A real tensor that the reference holds, such as a weight, becomes one more input."""
        if isinstance(tensor, Traced):
            return tensor
        if id(tensor) not in self._captured:
            if tensor.layout != torch.strided:
                raise Untranslatable("of a sparse tensor")
            copy = tensor.detach().to("cpu", copy=True)
            is_number = copy.numel() == 1
            value = full(copy.shape, copy.item(), copy.dtype) if is_number else parameter(copy)
            self._captured[id(tensor)] = (tensor, Traced.of(value, tensor.stride()))
        return self._captured[id(tensor)][1]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._ops += 1
        if self._ops > MOST_OPS:
            raise Untranslatable(f"more than {MOST_OPS} ops in one call")
        try:
            return self._translate(func, args, dict(kwargs or {}))
        except Untranslatable as error:
            if self._decomposing or self._ops > MOST_OPS:
                raise
            detail = str(error)
            op = str(func.overloadpacket)
            if detail.startswith(("aten.", "prims.")) and detail != op:
                detail = f"as it needs {detail}"
            raise Untranslatable(op if detail == op else f"{op} {detail}") from None

    def _translate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func.namespace == "profiler":
            return func(*args, **kwargs)
        if name := _name_in(func, "readers"):
            return self._read(_READERS[name], args, kwargs, keeps_real=name == "lift")
        if (name := _name_in(func, "views")) or func.overloadpacket is torch.ops.aten.as_strided:
            return self._view(func, name, args, kwargs)
        if name := _name_in(func, "rules"):
            if name.startswith(("index", "_unsafe_index")):
                args = self._without_masks(name, args)
            return self._compute(func, RULES[name], args, kwargs)
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in str(func):
            raise Untranslatable("as its result is random")
        return self._decompose(func, args, kwargs)

    def _values(self, item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return self.traced(item).read()
        return [self._values(each) for each in item] if isinstance(item, list | tuple) else item

    def _compute(self, func: Any, rule: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        target = args[0] if _is_in_place(func) else kwargs.pop("out", None)
        result = rule(*self._values(args), **{key: self._values(x) for key, x in kwargs.items()})
        if target is not None:
            if target.numel() == 0 and result.size > 0:
                raise Untranslatable("with an out= that it must resize")
            self.traced(target).write(result)
            return target
        if isinstance(result, Value):
            is_strided = func._schema.name.endswith("empty_strided") and len(args) > 1
            return Traced.of(result, args[-1] if is_strided else None)
        return result and tuple(each and Traced.of(each) for each in result)

    def _view(self, func: Any, name: str | None, args: Any, kwargs: Any) -> Any:
        x, *rest = args
        x = self.traced(x)
        with torch._C._DisableTorchDispatch():
            blank = torch.empty(1 << 56, dtype=x.dtype, device="meta")
            try:
                like = func(
                    blank.as_strided(x.shape, x.stride(), x.storage_offset()), *rest, **kwargs
                )
            except RuntimeError:
                # The real tensor may have other strides than this one, and allow the view.
                like = func(torch.empty(x.shape, dtype=x.dtype, device="meta"), *rest, **kwargs)
        if name is None:
            whole = x.viewed(strided(like, x), like)
            whole.views = whole.views[-1:]
            return whole
        result = x.viewed(VIEWS[name](like, x, *rest, **kwargs), like)
        if not _is_in_place(func):
            return result
        with torch._C._DisableTorchDispatch():
            func(x, *rest, **kwargs)
        x.views = result.views
        return x

    def _real(self, item: Any) -> Any:
        if not isinstance(item, torch.Tensor):
            return item
        value = self.traced(item).read()
        if not value.node.is_exact:
            raise Untranslatable(
                "as Python would then branch or compute on a float that each kernel rounds "
                "in its own way"
            )
        self.has_read_values = True
        return evaluate(value)

    def _read(self, reader: Any, args: Any, kwargs: Any, keeps_real: bool) -> Any:
        result = reader(*map(self._real, args), **kwargs)
        if isinstance(result, tuple):
            return tuple(map(self.traced, result))
        return (
            self.traced(result) if isinstance(result, torch.Tensor) and not keeps_real else result
        )

    def _without_masks(self, name: str, args: Any) -> Any:
        """A mask among the indices becomes its positions, unless one number is put through it."""
        if not isinstance(args[1], list | tuple):
            return args
        if "put" in name and len(args[1]) == 1 and args[2].numel() == 1:
            return args
        indices: list[Any] = []
        for index in args[1]:
            is_mask = index is not None and index.dtype == torch.bool
            indices += self._real(index).nonzero().unbind(1) if is_mask else [index]
        return (args[0], indices, *args[2:])

    def _decompose(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func in self._decomposing:
            raise Untranslatable(str(func.overloadpacket))
        self._decomposing.append(func)
        try:
            with self:
                result = decomposition_table.get(func, func.decompose)(*args, **kwargs)
        finally:
            self._decomposing.pop()
        if result is NotImplemented:
            raise Untranslatable(str(func.overloadpacket))
        return result
