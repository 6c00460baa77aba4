"""Keeps each storage that a launcher is given alike on the host and in the simulator."""

from __future__ import annotations

import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from assay import _engine
from assay._draws import repeated
from assay._dtypes import NAMES, bytes_of
from assay._library import Function
from assay._memory import GARBAGE, GuardedMemory, poison_of, role_of
from assay._running import NotHere

#: In a large case, a storage of this many bytes is kept in the simulator alone.
_LEAST_LAZY = 1 << 20
#: It is brought to the host if PyTorch needs it, unless it is larger than this.
_MOST_FETCHED = 1 << 27
_MAP_NORESERVE = 0x4000
#: These look at no values of their arguments.
_BLIND = ("_like", "new_empty", "new_zeros", "new_ones", "new_full", "new_empty_strided", "set_")


@dataclass
class Storage:
    #: Its bytes. Those of a lazy one are address space alone.
    host: torch.Tensor
    name: str = ""
    is_input: bool = False
    #: It started as garbage of this dtype, and some of that may be left.
    garbage: torch.dtype | None = None
    is_lazy: bool = False
    #: What a lazy one holds at first, repeated.
    tile: torch.Tensor | None = None
    #: Whether anything but the simulator has given it values, and whether since its last upload.
    has_contents: bool = True
    is_stale: bool = True
    #: In the simulator. It is 0 until a launcher is given it.
    address: int = 0
    bytes_written: int = 0
    has_gaps: bool = False


def _offsets_of(tensor: torch.Tensor) -> torch.Tensor:
    """In bytes, of each element in row-major order."""
    offsets = torch.tensor(tensor.storage_offset(), device="cpu")
    for extent, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = offsets[..., None] + torch.arange(extent, device="cpu") * stride
    return offsets.reshape(-1) * tensor.element_size()


class SimulatedMemory(GuardedMemory):  # type: ignore[no-untyped-call]
    """The memory of one run. As a mode, it sees what PyTorch reads and writes between calls."""

    def __init__(
        self, gpu: _engine.Gpu, garbage: int, tiles: Mapping[int, torch.Tensor] | None
    ) -> None:
        """A large case has `tiles`, for those of its storages that are on the meta device."""
        super().__init__("cpu", garbage)
        self._gpu = gpu
        self._tiles = tiles
        self._storages: dict[int, Storage] = {}
        #: Whether PyTorch has work on the default stream that the host has not waited for.
        self._has_queued = True
        #: The name of a storage whose undefined elements PyTorch has read.
        self.exposed: str | None = None

    def close(self) -> None:
        for storage in self._storages.values():
            self._gpu.free(storage.address)

    def synchronize(self) -> None:
        self._has_queued = False
        self._gpu.synchronize()

    def copy_of(self, contents: torch.Tensor, label: str, is_writable: bool = True) -> torch.Tensor:
        if contents.is_meta:
            assert self._tiles is not None
            storage = self._lazy(len(contents), self._tiles[contents.untyped_storage()._cdata])
        else:
            storage = self._storage_of(super().copy_of(contents, label))
        storage.name, storage.is_input = label, not is_writable
        return storage.host

    def differs(self, before: torch.Tensor, after: torch.Tensor) -> torch.Tensor:
        # The simulator itself keeps a kernel from writing to a lazy input.
        return torch.tensor(False) if before.is_meta else super().differs(before, after)

    def call(self, function: Function, arguments: list[int | torch.Tensor], capability: int) -> int:
        words = [
            self._address_of(x, own.name or "an argument") if isinstance(x, torch.Tensor) else x
            for x, own in zip(arguments, function.parameters, strict=True)
        ]
        # A launcher may have kept a pointer from an earlier call.
        shared = [storage for storage in self._storages.values() if storage.address]
        for storage in shared:
            self._upload(storage)
        result = self._gpu.call(function.sources.for_simulator(capability), function.name, words)
        for storage in shared:
            if (
                not storage.is_lazy
                and self._gpu.bytes_written(storage.address) != storage.bytes_written
            ):
                self._download(storage)
        return result

    def finish(self, results: Mapping[str, torch.Tensor], must_be_written: bool) -> None:
        """The caller goes on to use every tensor. Reports an undefined element of a result."""
        for storage in self._storages.values():
            if storage.address:
                self._gpu.note_caller(storage.address, True, True)
        for name, result in results.items():
            storage = self._storage_of(result)
            if self._gpu.is_sampled and result.numel() > 0 and not storage.is_input:
                # What blocks that did not run have left as it was cannot be told from a result.
                if storage.has_contents or not storage.address:
                    self._gpu.require_whole_launches()
                self._gpu.require_judgeable(storage.address, result.nbytes == len(storage.host))
            if not storage.address and storage.garbage:
                self.exposed = self.exposed or name
            elif storage.has_gaps and not storage.is_lazy:
                self._gather(storage, result, name, must_be_written and not self._gpu.is_sampled)

    def cut(self, tensor: torch.Tensor, first: Sequence[int], shape: Sequence[int]) -> torch.Tensor:
        """A window of an argument before the run, or of a result after it."""
        box = tuple(slice(start, start + n) for start, n in zip(first, shape, strict=True))
        window = tensor.detach()[box]
        storage = self._storage_of(tensor)
        if not storage.is_lazy:
            return window.clone()
        if storage.address:
            return self._gather(storage, window, f"{storage.name}, from {[*first]}, at ", False)
        values = torch.empty(window.shape, dtype=tensor.dtype, device="cpu")
        tile = self._marker_bytes(storage) if storage.tile is None else bytes_of(storage.tile)
        offsets = _offsets_of(window)[:, None] + torch.arange(tensor.element_size(), device="cpu")
        bytes_of(values).copy_(tile[offsets.reshape(-1) % len(tile)])
        return values

    def _gather(
        self, storage: Storage, tensor: torch.Tensor, name: str, must_be_written: bool
    ) -> torch.Tensor:
        values = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
        self._gpu.gather(
            storage.address,
            _offsets_of(tensor),
            bytes_of(values),
            self._marker(storage),
            name,
            [*tensor.shape],
            must_be_written,
        )
        return values

    def _storage_of(self, tensor: torch.Tensor) -> Storage:
        own = tensor.untyped_storage()
        if own.data_ptr() not in self._storages:
            host = torch.empty(0, dtype=torch.uint8, device="cpu").set_(own)
            self._storages[own.data_ptr()] = Storage(host)
        return self._storages[own.data_ptr()]

    def _lazy(self, size: int, tile: torch.Tensor | None) -> Storage:
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
        storage = self._storage_of(torch.frombuffer(pages, dtype=torch.uint8))
        storage.is_lazy, storage.tile, storage.has_contents = True, tile, tile is not None
        return storage

    def _marker(self, storage: Storage) -> int:
        return int(self._marker_bytes(storage).view(torch.int64)) % (1 << 64)

    def _marker_bytes(self, storage: Storage) -> torch.Tensor:
        """What GuardedMemory fills a new tensor with."""
        marker = torch.full((8,), GARBAGE[self._garbage], dtype=torch.uint8, device="cpu")
        if self._garbage == 0 and storage.garbage in NAMES:
            word, bits = poison_of(storage.garbage)
            marker.view(word).fill_(bits)
        return marker

    def _address_of(self, tensor: torch.Tensor, name: str) -> int:
        size = tensor.untyped_storage().nbytes()
        if size == 0:
            return 0
        storage = self._storage_of(tensor)
        if not storage.address:
            is_typed = tensor.dtype in NAMES and size % tensor.element_size() == 0
            dtype = tensor.dtype if is_typed else torch.uint8
            is_whole = is_typed and tensor.is_contiguous() and tensor.nbytes == size
            shape = [*tensor.shape] if is_whole else [size // dtype.itemsize]
            storage.name = storage.name or name
            storage.address = self._gpu.allocate(
                storage.name, NAMES[dtype], shape, storage.is_input
            )
        return storage.address + int(tensor.storage_offset()) * tensor.element_size()

    def _upload(self, storage: Storage) -> None:
        if not storage.is_stale:
            return
        if storage.is_lazy and storage.tile is not None:
            self._gpu.repeat(storage.address, bytes_of(storage.tile))
        elif storage.has_contents:
            # A real value of one or two bytes may well be the marker.
            is_marked = (
                storage.garbage is not None and storage.garbage.itemsize > 1 and self._garbage == 0
            )
            self._gpu.write(
                storage.address, storage.host, self._marker(storage) if is_marked else None
            )
        if self._has_queued:
            self._gpu.note_caller(storage.address, True, False)
        storage.is_stale = False
        storage.has_gaps = storage.garbage is not None
        storage.bytes_written = self._gpu.bytes_written(storage.address)

    def _download(self, storage: Storage) -> None:
        storage.has_gaps = self._gpu.read(storage.address, storage.host, self._marker(storage))
        storage.bytes_written = self._gpu.bytes_written(storage.address)

    def _fetch(self, storage: Storage) -> None:
        if len(storage.host) > _MOST_FETCHED:
            raise NotHere(f"PyTorch works on {len(storage.host)} bytes, which is too many for sim")
        storage.is_lazy = False
        if storage.address:
            self._download(storage)
        else:
            tile = self._marker_bytes(storage) if storage.tile is None else bytes_of(storage.tile)
            storage.host.copy_(repeated(tile, storage.host.shape, "cpu"))

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        role = role_of(func)
        name = func._schema.name if isinstance(func, torch._ops.OpOverload) else ""
        if role != "custom" and name and not func.is_view and not name.endswith(_BLIND):
            named = {a.name: a for a in func._schema.arguments}
            pairs = [
                *zip(named.values(), args, strict=False),
                *((named[k], v) for k, v in kwargs.items()),
            ]
            for argument, value in pairs:
                is_write = argument.alias_info is not None and argument.alias_info.is_write
                for x in tree_leaves(value):
                    if isinstance(x, torch.Tensor):
                        self._before_op(x, is_write)
            self._has_queued = True
        if self._tiles is not None and (lazy := self._make_lazily(func, args, kwargs)) is not None:
            return lazy
        return super().__torch_dispatch__(func, types, args, kwargs)

    def _before_op(self, tensor: torch.Tensor, is_write: bool) -> None:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
            return
        storage = self._storages.get(tensor.untyped_storage().data_ptr())
        if storage is None:
            return
        if storage.address and not storage.is_input:
            self._gpu.require_whole_launches()
        if storage.address:
            self._gpu.note_caller(storage.address, is_write, True)
        if storage.is_lazy:
            self._fetch(storage)
        if storage.has_gaps or (storage.garbage and not storage.address):
            self.exposed = self.exposed or storage.name or "a tensor that was allocated empty"
        if is_write:
            storage.is_stale = storage.has_contents = True

    def _make_lazily(self, func: Any, args: Any, kwargs: dict[str, Any]) -> torch.Tensor | None:
        is_empty = role_of(func) == "empty"
        if not (is_empty or (role_of(func) == "filled" and "zeros" in func._schema.name)):
            return None
        form = func(*args, **{**kwargs, "device": "meta"})
        size = form.untyped_storage().nbytes()
        if size < _LEAST_LAZY:
            return None
        storage = self._lazy(
            size, None if is_empty else torch.zeros(8, dtype=torch.uint8, device="cpu")
        )
        storage.garbage = form.dtype if is_empty else None
        blank = torch.empty(0, dtype=form.dtype, device="cpu")
        return blank.set_(storage.host.untyped_storage(), 0, form.shape, form.stride())

    def _guarded(self, tensor: torch.Tensor, is_empty: bool) -> torch.Tensor:
        guarded = super()._guarded(tensor, is_empty)
        if is_empty:
            storage = self._storage_of(guarded)
            storage.garbage, storage.has_contents = tensor.dtype, False
        return guarded
