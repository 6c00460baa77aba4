"""What is known of each storage, beyond its bytes. It lasts as long as the storage does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from assay.simulation.poison import Poison

GPU = torch.device("cuda", 0)
_ATTRIBUTE = "_assay_record"


@dataclass(eq=False)
class Record:
    #: None if nothing has put it anywhere, and so each session decides.
    is_on_gpu: bool | None
    #: The argument of a check that it holds, and whether kernels may only read that.
    name: str = ""
    is_input: bool = False
    is_pinned: bool = False
    #: Rises with each write on the host.
    version: int = 0
    #: Whether it was allocated empty, and PyTorch has not written it since.
    was_empty: bool = False
    #: Its undefined elements, if it has any.
    poison: Poison | None = None
    #: In a large case, its bytes on the host are address space alone. It then starts as its tile
    #: repeated, or with none as unwritten.
    is_lazy: bool = False
    tile: torch.Tensor | None = None
    #: Whether its values depend on work that was too large to do.
    is_unknown: bool = False


class unobserved:
    """Keeps assay's own work on tensors from every mode."""

    def __enter__(self) -> None:
        self._guards = (torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch())
        for guard in self._guards:
            guard.__enter__()

    def __exit__(self, *error: Any) -> None:
        for guard in reversed(self._guards):
            guard.__exit__(*error)


def has_storage(tensor: torch.Tensor) -> bool:
    """Whether its elements are in plain memory on the host."""
    return tensor.is_cpu and torch._C._has_storage(tensor)


def record_of(tensor: torch.Tensor) -> Record | None:
    return getattr(tensor.untyped_storage(), _ATTRIBUTE, None) if has_storage(tensor) else None


def is_marked(storage: torch.UntypedStorage) -> bool:
    """Whether it has been put on the GPU."""
    return bool((record := getattr(storage, _ATTRIBUTE, None)) and record.is_on_gpu)


def ensure_record(tensor: torch.Tensor, is_on_gpu: bool | None) -> Record:
    """A storage that has a record stays where it is."""
    record: Record = vars(tensor.untyped_storage()).setdefault(_ATTRIBUTE, Record(is_on_gpu))
    return record


def bytes_in(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)


def view_like(tensor: torch.Tensor, storage: torch.UntypedStorage) -> torch.Tensor:
    """The same elements of another storage."""
    blank = torch.empty(0, dtype=tensor.dtype, device=storage.device)
    return blank.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def is_whole(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes()


class DeviceError(RuntimeError):
    """A mistake about devices, which PyTorch would raise on a GPU too."""


DeviceError.__name__ = DeviceError.__qualname__ = "RuntimeError"
DeviceError.__module__ = "builtins"


def names_gpu(device: Any) -> bool:
    own = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if own.type == "cuda" and own.index:
        raise DeviceError(f"invalid device ordinal: there is one GPU, and so no {own}")
    return own.type == "cuda"
