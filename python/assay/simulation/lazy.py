"""The tensors of a large case, which take no memory until a kernel or an op touches them."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from assay import _engine
from assay._draws import repeated
from assay._dtypes import bytes_of, describe
from assay._frames import calling_place
from assay.simulation.memory import SimulatedMemory, offsets_of
from assay.simulation.poison import Cause, Poison, marker_of
from assay.simulation.schemas import Schema
from assay.simulation.storages import bytes_in, ensure_record, is_whole, record_of, view_like

#: A new storage of this many bytes is kept in the simulator alone.
_LEAST_LAZY = 1 << 20
#: It is brought to the host if PyTorch needs it, unless it is larger than this.
_MOST_FETCHED = 1 << 27
#: Of a larger one, an op may still read a view of this many elements.
_MOST_GATHERED = 1 << 21
#: With no other argument, these give the same for a tile as for all its repeats.
_SUMMARIES = {"all", "any", "max", "min", "amax", "amin"}
_MAP_NORESERVE = 0x4000


def lazy_bytes(size: int, tile: torch.Tensor | None, is_on_gpu: bool = True) -> torch.Tensor:
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    memory = torch.frombuffer(pages, dtype=torch.uint8)
    record = ensure_record(memory, is_on_gpu)
    record.is_lazy, record.tile, record.was_empty = True, tile, tile is None
    return memory


def first_values(window: torch.Tensor, tile: torch.Tensor | None) -> torch.Tensor:
    """What a view of a lazy storage holds before anything writes it."""
    values = torch.empty(window.shape, dtype=window.dtype, device="cpu")
    period = marker_of(window.dtype) if tile is None else bytes_of(tile)
    offsets = offsets_of(window)[:, None] + torch.arange(window.element_size(), device="cpu")
    bytes_of(values).copy_(period[offsets.reshape(-1) % len(period)])
    return values


class LazyOps:
    """Stands in for the ops that are too large to run. Their results are then unknown, but later
    launches can still be seen to stray."""

    def __init__(self, gpu: _engine.Gpu, memory: SimulatedMemory) -> None:
        self._gpu = gpu
        self._memory = memory
        #: Where the host has needed an unknown value, if that has ended the run.
        self.dead_end: str | None = None

    def make(self, schema: Schema, args: Any, kwargs: dict[str, Any]) -> torch.Tensor | None:
        """For a factory on the GPU. It gives None if the result is small."""
        form = schema.func(*args, **{**kwargs, "device": "meta"})
        if (size := form.untyped_storage().nbytes()) < _LEAST_LAZY:
            return None
        tile = None
        if not schema.is_empty:
            value = args[-1] if "full" in schema.name else "ones" in schema.name
            tile = torch.full((8,), value, dtype=form.dtype, device="cpu")
        return view_like(form, lazy_bytes(size, tile).untyped_storage())

    def fetch(self, operands: Sequence[torch.Tensor]) -> bool:
        """Gives their storages their values on the host, or gives False if it cannot."""
        self._memory.note_sample()
        for x in operands:
            record = record_of(x)
            size = x.untyped_storage().nbytes() if record and record.is_lazy else 0
            if (record and record.is_unknown) or size > _MOST_FETCHED:
                return False
        for x in operands:
            if not (record := record_of(x)) or not record.is_lazy:
                continue
            record.is_lazy = False
            copy = self._memory.copies.get(record)
            if copy and copy.version >= 0:
                self._memory.read_back(record)
                continue
            memory = bytes_in(x.untyped_storage())
            tile = marker_of(x.dtype) if record.tile is None else bytes_of(record.tile)
            memory.copy_(repeated(tile, memory.shape, "cpu"))
            if record.tile is None:
                record.poison = Poison(Cause.unwritten(describe(x.shape, x.dtype)), x.dtype)
        return True

    def stand_in(
        self,
        schema: Schema,
        args: Any,
        kwargs: Any,
        operands: Sequence[torch.Tensor],
        written: Sequence[torch.Tensor],
        is_on_gpu: bool,
    ) -> Any:
        """For an op that cannot be fetched for. Where tiles are all it reads, it is still exact."""
        large = [x for x in operands if (own := record_of(x)) and (own.is_lazy or own.is_unknown)]
        tiles = {id(x): tile for x in large if (tile := self._tile_of(x)) is not None}
        if written or any(id(x) not in tiles for x in large):
            return self._skip(schema, args, kwargs, written, is_on_gpu)

        def run_on(replace: Callable[[torch.Tensor], torch.Tensor]) -> Any:
            own = tree_map_only(
                torch.Tensor, lambda x: replace(x) if id(x) in tiles else x, (args, kwargs)
            )
            return schema.func(*own[0], **own[1])

        if all(x.numel() <= _MOST_GATHERED for x in large):
            result = run_on(lambda x: first_values(x, tiles[id(x)]))
            for x in tree_leaves(result):
                if isinstance(x, torch.Tensor):
                    ensure_record(x, is_on_gpu)
            return result
        forms = {(x.shape, len(tiles.get(id(x), ()))) for x in operands if x.ndim > 0}
        is_summary = schema.name in _SUMMARIES and len(args) == 1 and not kwargs
        if (
            len(forms) > 1
            or not all(map(is_whole, large))
            or not (schema.is_pointwise or is_summary)
        ):
            return self._skip(schema, args, kwargs, written, is_on_gpu)
        result = run_on(lambda x: tiles[id(x)])
        if not isinstance(result, torch.Tensor):
            return self._skip(schema, args, kwargs, written, is_on_gpu)
        if not is_summary:
            memory = lazy_bytes(large[0].numel() * result.element_size(), result, is_on_gpu)
            result = memory.view(result.dtype).view(large[0].shape)
        ensure_record(result, is_on_gpu)
        return result

    def _tile_of(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """None unless its storage still holds that, repeated."""
        record = ensure_record(tensor, None)
        copy = self._memory.copies.get(record)
        is_intact = record.is_input or copy is None or copy.version < 0
        if record.is_unknown or record.tile is None or not is_intact:
            return None
        return record.tile if record.tile.dtype == tensor.dtype else None

    def end_run(self) -> None:
        """The host needs a value that is unknown."""
        self.dead_end = calling_place()
        self._gpu.give_up_values()
        self._gpu.require_whole_launches()

    def _skip(
        self,
        schema: Schema,
        args: Any,
        kwargs: Any,
        written: Sequence[torch.Tensor],
        is_on_gpu: bool,
    ) -> Any:
        """Gives unknown results of the right forms. It ends the run if those need values."""
        self._gpu.give_up_values()
        originals: dict[int, torch.Tensor] = {}

        def form_of(x: torch.Tensor) -> torch.Tensor:
            form = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
            originals[id(form)] = x
            return form

        def unknown(form: torch.Tensor) -> torch.Tensor:
            if id(form) in originals:
                return originals[id(form)]
            memory = lazy_bytes(max(form.untyped_storage().nbytes(), 1), None, is_on_gpu)
            ensure_record(memory, is_on_gpu).is_unknown = True
            return view_like(form, memory.untyped_storage())

        args, kwargs = tree_map_only(torch.Tensor, form_of, (args, kwargs))
        try:
            forms = schema.func(
                *args, **{k: "meta" if k == "device" else v for k, v in kwargs.items()}
            )
        except (RuntimeError, TypeError):
            self.end_run()
            raise
        for x in written:
            self._memory.mark_unknown(ensure_record(x, None))
        return tree_map_only(torch.Tensor, unknown, forms)
