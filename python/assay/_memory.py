"""Puts a subject's tensors between guard bands, and starts its new ones as garbage."""

from abc import ABC, abstractmethod
from collections import deque
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from assay import _engine
from assay._dtypes import NAMES, describe, differs
from assay._frames import calling_place
from assay._modes import DispatchMode

#: Each is NaN or a large number in every float format. Runs take them in turn.
GARBAGE = (0xFF, 0x7B, 0xFB)
_BAND = 1 << 14
#: A subject's temporaries are kept to be looked at, until there are more than this.
_MOST_BLOCKS, _MOST_BYTES = 256, 1 << 30
_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_EMPTY = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
#: A kernel may write to the results of these too.
_FILLED = {"clone", "_to_copy"} | {
    form.format(name) for name in ("zeros", "ones", "full") for form in ("{}", "{}_like", "new_{}")
}


class Fault(Exception):
    """The subject did something wrong, other than to give a wrong value."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)


def poison_of(dtype: torch.dtype) -> tuple[torch.dtype, int]:
    """The bits that tell the oracle of an unwritten element, as an integer of that size."""
    bits, width = _engine.poison(NAMES[dtype]), 8 * dtype.itemsize
    return _WORDS[dtype.itemsize], bits - (bits >> (width - 1) << width if width > 8 else 0)


class _Block(NamedTuple):
    memory: torch.Tensor
    label: str

    def bands(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.memory[:_BAND], self.memory[-_BAND:]


class Memory(ABC):
    """The memory of one run."""

    @abstractmethod
    def copy_of(self, contents: torch.Tensor, label: str, is_writable: bool = True) -> torch.Tensor:
        """A copy of an argument's bytes, for the subject."""

    def differs(self, before: torch.Tensor, after: torch.Tensor) -> torch.Tensor:
        """For the bytes of an argument, and its copy after the run."""
        return differs(before, after)

    def has_changed_bands(self) -> torch.Tensor:
        """The answer stays on the device, so that one wait can serve several questions."""
        return torch.tensor(False, device="cpu")

    def check_bands(self) -> None:  # noqa: B027
        """Raises Fault if any has changed."""


class GuardedMemory(DispatchMode, Memory):
    """As a mode, it takes over what the subject allocates."""

    supports_higher_order_operators = True

    def __init__(self, device: str, garbage: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device = device
        self._garbage = garbage
        self._word = int.from_bytes([GARBAGE[garbage]] * 8, "little", signed=True)
        self._arguments: list[_Block] = []
        self._temporaries: deque[_Block] = deque()
        self._held = 0

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        # torch.compile would otherwise run the function eagerly, and leave its kernels unchecked.
        return True

    def copy_of(self, contents: torch.Tensor, label: str, is_writable: bool = True) -> torch.Tensor:
        self._arguments.append(self._block(len(contents), label))
        storage = self._arguments[-1].memory.untyped_storage()[_BAND : _BAND + len(contents)]
        return torch.empty(0, dtype=torch.uint8, device=self._device).set_(storage).copy_(contents)

    def has_changed_bands(self) -> torch.Tensor:
        return self._differences([*self._arguments, *self._temporaries]).any()

    def check_bands(self) -> None:
        self._check([*self._arguments, *self._temporaries])

    def _block(self, size: int, label: str, poisoned: torch.dtype | None = None) -> _Block:
        # Filling whole words is quick enough for one thread, and starting others would cost more.
        words = torch.full(
            (-(-size // 8) + _BAND // 4,), self._word, dtype=torch.int64, device=self._device
        )
        memory = words.view(torch.uint8)[: size + 2 * _BAND]
        if poisoned in NAMES and self._garbage == 0:
            word, bits = poison_of(poisoned)
            memory[_BAND : _BAND + size].view(word).fill_(bits)
        return _Block(memory, label)

    def _differences(self, blocks: list[_Block]) -> torch.Tensor:
        """For each band, the words that have changed."""
        if not blocks:
            return torch.zeros(0, dtype=torch.bool, device=self._device)
        return (
            torch.stack([band for block in blocks for band in block.bands()]).view(torch.int64)
            != self._word
        )

    def _check(self, blocks: list[_Block]) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()
        changed = self._differences(blocks).nonzero()
        if not len(changed):
            return
        index, is_after = divmod(int(changed[0, 0]), 2)
        places = (blocks[index].bands()[is_after] != GARBAGE[self._garbage]).nonzero()
        gap = int(places[0]) if is_after else _BAND - 1 - int(places[-1])
        side = "past the end" if is_after else "before the start"
        where = f"{f'{gap} bytes' if gap else 'just'} {side} of {blocks[index].label}"
        raise Fault("out_of_bounds", f"it changed {len(places)} bytes, {where}")

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        role = role_of(func)
        if role == "custom" and self._has_own_kernel((args, kwargs)):
            # A custom op allocates its results inside, where the mode would be off.
            with self:
                return func.redispatch(self._keys(), *args, **kwargs)
        result = func(*args, **kwargs)
        if role in ("empty", "filled") and "out" not in kwargs and self._can_guard(result):
            return self._guarded(result, role == "empty")
        return result

    def _keys(self) -> Any:
        return torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, self._device.upper()))

    def _has_own_kernel(self, arguments: Any) -> bool:
        tensors = [x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor)]
        return any(x.device.type == self._device for x in tensors) and all(
            type(x) in (torch.Tensor, torch.nn.Parameter) for x in tensors
        )

    def _can_guard(self, tensor: torch.Tensor) -> bool:
        # An empty tensor is there to be resized, which one between bands cannot be.
        return (
            type(tensor) is torch.Tensor
            and tensor.device.type == self._device
            and tensor.layout == torch.strided
            and tensor.numel() > 0
            and not (tensor.is_quantized or tensor.is_nested)
            and not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
        )

    def _guarded(self, tensor: torch.Tensor, is_empty: bool) -> torch.Tensor:
        size = tensor.untyped_storage().nbytes()
        label = f"the {describe(tensor.shape, tensor.dtype)} that was allocated{calling_place()}"
        if len(self._temporaries) >= _MOST_BLOCKS or self._held > _MOST_BYTES:
            self._check(list(self._temporaries))
            self._temporaries.clear()
            self._held = 0
        block = self._block(size, label, tensor.dtype)
        self._temporaries.append(block)
        self._held += size
        storage = block.memory.untyped_storage()[_BAND : _BAND + size]
        guarded = tensor.new_empty(0).set_(storage, 0, tensor.shape, tensor.stride())
        return guarded if is_empty else guarded.copy_(tensor)


@cache
def role_of(func: Any) -> str:
    if not isinstance(func, torch._ops.OpOverload):
        return "other"
    if func.namespace not in ("aten", "prims"):
        return "custom"
    name = func._schema.name.partition("::")[2]
    return "empty" if name in _EMPTY else "filled" if name in _FILLED else "other"
