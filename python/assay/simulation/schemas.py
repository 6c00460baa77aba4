"""What an op of PyTorch's does to its operands."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch

from assay._memory import role_of
from assay.simulation.storages import has_storage

_Key = torch._C.DispatchKey
#: These look at no values of their operands.
_BLIND = ("_like", "new_empty", "new_zeros", "new_ones", "new_full", "new_empty_strided")
_BLIND_IN_PLACE = {"set_", "resize_", "resize_as_"}
#: These set every element of their first operand, and read none.
_OVERWRITING = {"zero_", "fill_", "copy_", "normal_", "uniform_", "random_", "bernoulli_"}
#: A GPU sums a row of these as a tree. The CPU's kernels do not, and lose digits that tests need.
_SERIAL_ON_HOST = {
    *("_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data"),
}
#: Ops whose names have these in them may take tensors on both devices. Any other takes no operand
#: from the host but a scalar.
_MIXING = (
    *("copy", "_like", "new_", "index_put", "split", "pack", "ctc", "rnn", "lstm", "gru"),
    *("segment", "_foreach", "_fused", "attention"),
)
_LONG_ROW = 1024


class Schema:
    def __init__(self, func: Any) -> None:
        self.func = func
        self.name: str = func._schema.name.partition("::")[2]
        role = role_of(func)
        self.is_custom = role == "custom"
        self.is_empty = role == "empty"
        self.is_factory = self.is_empty or (
            role == "filled" and self.name not in ("clone", "_to_copy")
        )
        #: In inference mode these arrive whole, and whether they give a view depends on the call.
        self.is_composite = self.has_kernel(_Key.CompositeImplicitAutograd) and not self.has_kernel(
            _Key.CPU
        )
        self.is_view = (
            func.is_view or torch.Tag.inplace_view in func.tags or self.name == "_unsafe_view"
        )
        self.is_view |= self.name in _BLIND_IN_PLACE
        self.is_blind = self.name.endswith(_BLIND)
        self.overwrites = self.name in _OVERWRITING
        self.sums_serially = self.name in _SERIAL_ON_HOST
        self.is_random = torch.Tag.nondeterministic_seeded in func.tags
        self.needs_one_device = not any(part in self.name for part in _MIXING)
        self.is_pointwise = torch.Tag.pointwise in func.tags or self.name in ("_to_copy", "clone")
        #: Whether the host has to wait for its result.
        self.waits = (
            any(
                tag in func.tags
                for tag in (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
            )
            and self.name != "index"
        )
        self._is_written = {
            own.name: own.alias_info is not None and own.alias_info.is_write
            for own in func._schema.arguments
        }

    def as_on_gpu(self, args: Any) -> Callable[..., Any]:
        """The op itself, or its formula where that rounds more as a GPU does."""
        if self.sums_serially and args[0].numel() > _LONG_ROW:
            from torch._decomp import decomposition_table

            return decomposition_table.get(self.func, self.func)
        return self.func  # type: ignore[no-any-return]

    def has_kernel(self, key: Any) -> bool:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(self.func.name(), key))

    def operands(self, args: Any, kwargs: dict[str, Any]) -> Iterator[tuple[torch.Tensor, bool]]:
        """Each tensor, and whether it is written."""
        for name, value in (*zip(self._is_written, args, strict=False), *kwargs.items()):
            for x in value if isinstance(value, list | tuple) else (value,):
                if isinstance(x, torch.Tensor) and has_storage(x):
                    yield x, self._is_written[name]


schema_of = cache(Schema)
