"""Keeps each storage that kernels are given alike on the host and in the simulator."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay import _engine
from assay._dtypes import NAMES, bytes_of
from assay.simulation.poison import USE, Cause, Poison, fill_with_marker, marker_of
from assay.simulation.storages import Record, bytes_in, ensure_record, is_whole

#: A cache may keep the arguments of every case alive, and each would be uploaded for every run.
_MOST_RESTORED = 256


@dataclass
class Copy:
    """A storage, as the simulator has it."""

    address: int
    storage: weakref.ref[torch.UntypedStorage]
    size: int
    dtype: torch.dtype
    name: str
    #: Whether kernels may have its address. Otherwise it is there only for races between streams.
    is_shared: bool = False
    #: The record's, when it was last uploaded.
    version: int = -1
    bytes_written: int = 0
    #: Of the poison that the simulator itself knows.
    poison: Poison | None = None


def offsets_of(tensor: torch.Tensor) -> torch.Tensor:
    """In bytes, of each element in row-major order."""
    offsets = torch.tensor(tensor.storage_offset(), device="cpu")
    for extent, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = offsets[..., None] + torch.arange(extent, device="cpu") * stride
    return offsets.reshape(-1) * tensor.element_size()


class SimulatedMemory:
    """Its methods must run `unobserved`."""

    def __init__(self, gpu: _engine.Gpu) -> None:
        self._gpu = gpu
        self.copies: dict[Record, Copy] = {}
        self._unknown: set[Record] = set()

    def close(self) -> None:
        """A subject may keep a tensor for its next call, which then has what the host has."""
        for record in self._unknown:
            record.is_unknown = record.is_lazy
        for record, copy in self.copies.items():
            record.is_unknown |= record.is_lazy and copy.is_shared and not record.is_input
            self._gpu.free(copy.address)
        self.copies.clear()

    def mark_unknown(self, record: Record) -> None:
        record.is_unknown = True
        self._unknown.add(record)

    def distrust_copies(self) -> None:
        """For when tensors may have been written unobserved."""
        for copy in self.copies.values():
            copy.version = -1

    def copy_of(self, tensor: torch.Tensor, wanted: int = 0) -> Copy:
        """Allocates its storage in the simulator, with exactly its size, unless that is there."""
        record, storage = ensure_record(tensor, None), tensor.untyped_storage()
        size = storage.nbytes()
        if copy := self.copies.get(record):
            if copy.size == size:
                return copy
            self._gpu.free(copy.address)
        is_typed = tensor.dtype in NAMES and size % tensor.element_size() == 0
        dtype = tensor.dtype if is_typed else torch.uint8
        shape = [*tensor.shape] if is_typed and is_whole(tensor) else [size // dtype.itemsize]
        name = record.name or "a tensor"
        address = self._gpu.allocate(name, NAMES[dtype], shape, record.is_input, wanted)
        copy = self.copies[record] = Copy(address, weakref.ref(storage), size, dtype, name)
        return copy

    def restore(self, addresses: Mapping[Any, tuple[int, torch.dtype]]) -> None:
        """Gives storages the addresses that they had in an earlier session."""
        known = sorted(addresses.items(), key=lambda item: -item[1][0])
        for index, (storage, (address, dtype)) in enumerate(known):
            self._gpu.reserve(address)
            memory = bytes_in(storage)
            if index < _MOST_RESTORED and len(memory) and not ensure_record(memory, None).is_lazy:
                typed = memory.view(dtype) if len(memory) % dtype.itemsize == 0 else memory
                self.copy_of(typed, address).is_shared = True

    def address_of(self, tensor: torch.Tensor, name: str = "") -> int:
        """From now on, messages call its storage by that name."""
        if tensor.untyped_storage().nbytes() == 0:
            return 0
        copy = self.copy_of(tensor)
        copy.is_shared = True
        if name and name != copy.name:
            copy.name = name
            self._gpu.rename(copy.address, name)
        return copy.address + int(tensor.storage_offset()) * tensor.element_size()

    def upload(self) -> list[Copy]:
        """Comes before kernels run, which may have kept any pointer. Gives what was out of date."""
        self.note_sample()
        uploaded = []
        for record, copy in [*self.copies.items()]:
            if (storage := copy.storage()) is None:
                self._gpu.free(self.copies.pop(record).address)
            elif copy.is_shared and record.is_unknown:
                self._gpu.give_up_values()
                self._gpu.discard(copy.address)
            elif copy.is_shared and copy.version != record.version:
                self._upload(record, copy, storage)
                uploaded.append(copy)
        return uploaded

    def note_sample(self) -> None:
        """Once a launch has run only in part, nothing that it could write is known."""
        if self._gpu.is_sampled:
            for record, copy in self.copies.items():
                if copy.version >= 0 and not record.is_input:
                    self.mark_unknown(record)

    def _upload(self, record: Record, copy: Copy, storage: torch.UntypedStorage) -> None:
        if record.is_lazy:
            if record.tile is not None and copy.version < 0:
                self._gpu.repeat(copy.address, bytes_of(record.tile))
        elif record.poison is None:
            self._gpu.write(copy.address, bytes_in(storage), None)
        elif record.poison.mask is not None:
            self._gpu.write(copy.address, bytes_in(storage), record.poison.mask.view(torch.uint8))
        elif copy.version >= 0:
            self._gpu.discard(copy.address)
        copy.version, copy.poison = record.version, None
        copy.bytes_written = self._gpu.bytes_written(copy.address)

    def download(self) -> list[Record]:
        """Comes after kernels have run. Gives what they have left with undefined elements."""
        written = [
            record
            for record, copy in self.copies.items()
            if copy.is_shared
            and not (record.is_lazy or record.is_unknown)
            and (record.was_empty or not self._gpu.is_sampled)
            and self._gpu.bytes_written(copy.address) != copy.bytes_written
        ]
        for record in written:
            self.read_back(record)
        return [record for record in written if record.poison]

    def read_back(self, record: Record) -> None:
        copy = self.copies[record]
        if (storage := copy.storage()) is None:
            return
        memory = bytes_in(storage)
        gaps = self._gpu.read(copy.address, memory)
        copy.version = record.version = record.version + 1
        copy.bytes_written = self._gpu.bytes_written(copy.address)
        before, record.poison = record.poison, None
        if gaps is not None:
            mask = torch.frombuffer(gaps, dtype=torch.bool)
            fill_with_marker(memory, copy.dtype, mask)
            cause = before.cause if before else Cause.unwritten(copy.name)
            if taint := self._gpu.find_taint(copy.address, USE):
                cause = Cause(*taint, is_written=True)
            record.poison = Poison(cause, copy.dtype, mask)
            # What PyTorch had made of poison is merely unwritten in the simulator.
            is_exact = before is None or before is copy.poison or before.mask is None
            copy.poison = record.poison if is_exact else None

    def gather(self, tensor: torch.Tensor, name: str, must_be_written: bool) -> torch.Tensor:
        """Reads a view from the simulator, and reports its first undefined element."""
        values = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
        shape: Sequence[int] = [*tensor.shape]
        self._gpu.gather(
            self.copy_of(tensor).address,
            offsets_of(tensor),
            bytes_of(values),
            int(marker_of(tensor.dtype).view(torch.int64)) % (1 << 64),
            name,
            shape,
            must_be_written,
        )
        return values
