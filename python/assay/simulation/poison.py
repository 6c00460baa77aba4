"""Follows undefined elements through PyTorch's ops.

A storage that has any has three twins, which hold other garbage in those elements. Each op that
reads it is run on the twins too, and whatever comes out differently is undefined in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from assay._dtypes import NAMES, bytes_of
from assay._memory import GARBAGE, Fault, poison_of
from assay.simulation.storages import bytes_in, ensure_record, has_storage, record_of, view_like

#: Stands in a message for what depends on the undefined elements.
USE = "\1"
#: The marker is NaN. The twins hold a large number of each sign, and 0.
_TWIN_BYTES = (*GARBAGE[1:], 0)
#: Bytes may be viewed as floats, of which these then make NaN.
_INTEGER_TWIN_BYTES = (GARBAGE[1], GARBAGE[0], 0)
#: No garbage is likely to change what these give.
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}


class Cause(NamedTuple):
    kind: str
    message: str
    #: Whether the elements were written with undefined values, or merely never written.
    is_written: bool = False

    @classmethod
    def unwritten(cls, label: str) -> Cause:
        text = (
            f"{USE} depends on an undefined value: an element of {label} that nothing has written"
        )
        return cls("uninitialized_read", text)

    def fault(self, use: str) -> Fault:
        return Fault(self.kind, self.message.replace(USE, use))


def marker_of(dtype: torch.dtype) -> torch.Tensor:
    """Eight bytes of what an undefined element holds in the storage itself."""
    marker = torch.full((8,), GARBAGE[0], dtype=torch.uint8, device="cpu")
    if dtype in NAMES:
        word, bits = poison_of(dtype)
        marker.view(word).fill_(bits)
    return marker


def fill_with_marker(memory: torch.Tensor, dtype: torch.dtype, mask: torch.Tensor | None) -> None:
    if dtype not in NAMES or len(memory) % dtype.itemsize:
        dtype = torch.uint8
    word, bits = poison_of(dtype)
    if mask is None:
        memory.view(word).fill_(bits)
    else:
        memory.copy_(
            torch.where(mask, torch.full_like(memory.view(word), bits).view(torch.uint8), memory)
        )


class Poison:
    """The undefined elements of one storage."""

    def __init__(self, cause: Cause, dtype: torch.dtype, mask: torch.Tensor | None = None) -> None:
        """The mask has a bool for each byte. With none, all are undefined."""
        self.cause = cause
        self.dtype = dtype
        self.mask = mask
        #: Whether an op of PyTorch's has written them, so that the simulator does not know why.
        self.is_derived = False
        self._twins: list[torch.Tensor] = []

    @classmethod
    def between(
        cls, memory: torch.Tensor, twins: list[torch.Tensor], cause: Cause, dtype: torch.dtype
    ) -> Poison | None:
        if all(torch.equal(memory, twin) for twin in twins):
            return None
        width = dtype.itemsize if len(memory) % dtype.itemsize == 0 else 1
        differs = (torch.stack(twins) != memory).any(0)
        poison = cls(cause, dtype, differs.view(-1, width).any(1).repeat_interleave(width))
        poison._twins, poison.is_derived = twins, True
        return poison

    def twins_of(self, memory: torch.Tensor) -> list[torch.Tensor]:
        if not self._twins:
            for byte in _TWIN_BYTES if self.dtype.is_floating_point else _INTEGER_TWIN_BYTES:
                self._twins.append(
                    torch.full_like(memory, byte)
                    if self.mask is None
                    else memory.masked_fill(self.mask, byte)
                )
        return self._twins

    def undefined_in(self, tensor: torch.Tensor) -> torch.Tensor:
        """A bool for each element of a view of the storage."""
        if self.mask is None:
            return torch.ones(tensor.shape, dtype=torch.bool, device="cpu")
        return _bytes_by_element(view_like(tensor, self.mask.untyped_storage())).any(-1).bool()

    def computed_in(self, tensor: torch.Tensor) -> torch.Tensor:
        """The same for those that are not mere copies of what was never written."""
        undefined = self.undefined_in(tensor)
        if self.cause.is_written or not self.is_derived:
            return undefined & self.cause.is_written
        twin = view_like(tensor, self._twins[0].untyped_storage())
        own = _bytes_by_element(tensor) != marker_of(tensor.dtype)[: tensor.element_size()]
        return undefined & (own | (_bytes_by_element(twin) != _TWIN_BYTES[0])).any(-1)


def _bytes_by_element(tensor: torch.Tensor) -> torch.Tensor:
    return bytes_of(tensor).view(*tensor.shape, tensor.element_size())


def poison_in(tensor: torch.Tensor) -> Poison | None:
    record = record_of(tensor)
    return record.poison if record else None


def is_undefined(tensor: torch.Tensor) -> bool:
    """Whether any of its own elements is."""
    poison = poison_in(tensor)
    return poison is not None and bool(poison.undefined_in(tensor).any())


def poison_new(storage: torch.UntypedStorage, kept: int, dtype: torch.dtype, label: str) -> None:
    """For a storage that has just been allocated, or resized so as to keep so many bytes."""
    memory = bytes_in(storage)
    record = ensure_record(memory, None)
    old, mask, kept = record.poison, None, min(kept, len(memory))
    record.version += 1
    if kept > 0:
        mask = torch.arange(len(memory), device="cpu") >= kept
        if old:
            mask[:kept] = True if old.mask is None else old.mask[:kept]
    record.poison, record.was_empty = None, kept == 0
    if len(memory) and (mask is None or mask.any()):
        fill_with_marker(memory, dtype, mask)
        record.poison = Poison(old.cause if old and kept else Cause.unwritten(label), dtype, mask)


def _attempt(run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return run(*args, **kwargs)
    except (RuntimeError, IndexError, ValueError) as error:
        return error


def _outline(result: Any) -> Any:
    """What the host learns from a result without reading a tensor."""
    if isinstance(result, Exception):
        return type(result)
    return [x.shape if isinstance(x, torch.Tensor) else repr(x) for x in tree_leaves(result)]


def run_with_twins(
    run: Callable[..., Any],
    args: Any,
    kwargs: Any,
    operands: Sequence[torch.Tensor],
    written: Sequence[torch.Tensor],
    is_on_gpu: bool,
    use: Callable[[], str],
) -> Any:
    """Runs an op of which some operand has poison, and passes that on to what it writes. Raises
    Fault if the poison reaches a number, a shape or an index. `use` names that."""
    causes = [poison.cause for x in operands if (poison := poison_in(x))]
    cause = max(causes, key=lambda own: own.is_written)
    # No garbage at all is likely to make two tensors equal.
    is_comparison = run in (torch.ops.aten.equal.default, torch.ops.aten.allclose.default)
    if is_comparison and any(map(is_undefined, operands)):
        raise cause.fault(use())
    twins: dict[torch.UntypedStorage, list[torch.Tensor]] = {}
    for x in operands:
        storage = x.untyped_storage()
        if poison := poison_in(x):
            twins[storage] = poison.twins_of(bytes_in(storage))
        elif any(storage is own.untyped_storage() for own in written):
            twins[storage] = [bytes_in(storage).clone() for _ in _TWIN_BYTES]

    def twin_of(x: torch.Tensor, index: int) -> torch.Tensor:
        own = twins.get(x.untyped_storage()) if has_storage(x) else None
        return view_like(x, own[index].untyped_storage()) if own is not None else x

    state = torch.get_rng_state()
    others = []
    for index in range(len(_TWIN_BYTES)):
        twinned = tree_map_only(torch.Tensor, partial(twin_of, index=index), (args, kwargs))
        others.append(_attempt(run, *twinned))
        torch.set_rng_state(state)
    result = _attempt(run, args, kwargs)
    if any(_outline(other) != _outline(result) for other in others):
        raise cause.fault(use())
    if isinstance(result, Exception):
        raise result

    if getattr(run, "__name__", "").partition(".")[0] in _COMPARISONS:
        for x in operands:
            if (poison := poison_in(x)) and not any(x is own for own in written):
                others[0].masked_fill_(poison.undefined_in(x), 1)
                others[1].masked_fill_(poison.undefined_in(x), 0)
    changed = {x.untyped_storage(): (x, twins[x.untyped_storage()]) for x in written}
    for x, *own in zip(*map(tree_leaves, (result, *others)), strict=True):
        if isinstance(x, torch.Tensor) and has_storage(x):
            changed.setdefault(x.untyped_storage(), (x, own))
    for x in written:
        ensure_record(x, None)
    for storage, (x, own) in changed.items():
        memories = [bytes_in(twin.untyped_storage()) for twin in own]
        poison = Poison.between(bytes_in(storage), memories, cause, x.dtype)
        ensure_record(x, is_on_gpu).poison = poison
    return result
