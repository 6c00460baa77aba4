"""The arguments and the results of one run of a check's subject on the simulator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch

from assay._dtypes import differs
from assay._memory import Fault, Memory
from assay.simulation.lazy import first_values, lazy_bytes
from assay.simulation.session import Session
from assay.simulation.storages import Record, ensure_record, is_whole, record_of

#: By storage, what each of a large case's tensors on the meta device repeats.
Tiles = Mapping[int, torch.Tensor]


class RunMemory(Memory):
    """It has no guard bands, as the simulator knows the bounds of each storage."""

    def __init__(self, session: Session, tiles: Tiles | None) -> None:
        self.session = session
        self._gpu = session.gpu
        self._tiles = tiles or {}

    def copy_of(self, contents: torch.Tensor, label: str, is_writable: bool = True) -> torch.Tensor:
        if contents.is_meta:
            copy = lazy_bytes(len(contents), self._tiles[contents.untyped_storage()._cdata])
        else:
            copy = contents.clone()
        record = ensure_record(copy, True)
        record.name, record.is_input = label, not is_writable
        self.session.streams.queue(copy)
        return copy

    def differs(self, before: torch.Tensor, after: torch.Tensor) -> torch.Tensor:
        # The simulator itself keeps a kernel from writing to a lazy input.
        return torch.tensor(False, device="cpu") if before.is_meta else differs(before, after)

    def finish(
        self, results: Mapping[str, torch.Tensor], must_be_written: bool, has_gaps: bool
    ) -> None:
        """The caller goes on to use every tensor. Reports an undefined element of a result.

        Unless they `must_be_written`, the oracle deals with the elements that never were. If the
        reference `has_gaps`, it does so too with those that PyTorch has made of such elements.
        """
        copies = self.session.memory.copies
        for copy in copies.values():
            if copy.storage() is not None:
                self._gpu.note_caller(copy.address, True, True)
        for name, result in results.items():
            record = record_of(result)
            if record is None or result.numel() == 0:
                continue
            if self._gpu.is_sampled:
                self._require_judgeable(record, result)
            if record.is_lazy or record.poison is None:
                continue
            needs_all = must_be_written and not self._gpu.is_sampled
            if record in copies and copies[record].poison is record.poison:
                self.session.memory.gather(result, name, needs_all)
            elif not has_gaps or record.poison.cause.is_written:
                _report_undefined(record, result, name, needs_all)

    def _require_judgeable(self, record: Record, result: torch.Tensor) -> None:
        if record.is_input and not record.is_unknown:
            return
        copy = self.session.memory.copies.get(record)
        # What blocks that did not run have left as it was cannot be told from a result.
        if copy is None or record.is_unknown or not record.was_empty:
            self._gpu.require_whole_launches()
        else:
            self._gpu.require_judgeable(copy.address, is_whole(result))

    def cut(self, tensor: torch.Tensor, first: Sequence[int], shape: Sequence[int]) -> torch.Tensor:
        """A window of an argument before the run, or of a result after it."""
        box = tuple(slice(start, start + n) for start, n in zip(first, shape, strict=True))
        window = tensor.detach()[box]
        record = record_of(tensor)
        if record is None or not record.is_lazy:
            return window.clone()
        copy = self.session.memory.copies.get(record)
        if copy is None or copy.version < 0:
            return first_values(window, record.tile)
        return self.session.memory.gather(window, f"{copy.name}, from {[*first]}, at ", False)


def _report_undefined(record: Record, result: torch.Tensor, name: str, needs_all: bool) -> None:
    assert record.poison is not None
    result = result.detach()
    if len(places := record.poison.computed_in(result).nonzero()):
        raise record.poison.cause.fault(f"{name}{places[0].tolist()}")
    if needs_all and len(places := record.poison.undefined_in(result).nonzero()):
        raise Fault("unwritten_output", f"{name}{places[0].tolist()} was never written")
