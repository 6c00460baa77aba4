"""Makes the arguments of a large case without their memory. Each is a short tile, repeated."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from assay._draws import Drawing, Given

_COPIES = ("_to_copy", "clone")
_FILLS = {"zeros": 0, "ones": 1}


def _key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _is_whole(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes()


class TiledDrawing(Drawing):  # type: ignore[no-untyped-call]
    """Large tensors are made on the meta device, and elementwise ops are applied to their tiles."""

    def __init__(self, given: Sequence[Given]) -> None:
        super().__init__(given, far="meta")
        #: By storage. The tensor keeps that alive.
        self._tiles: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def tile_of(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """None if its storage is not known to be a tile repeated."""
        return self._tiles.get(_key(tensor), (None,))[0]

    def tiled(self, tile: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        whole = torch.empty(shape, dtype=tile.dtype, device="meta")
        if whole.numel() == 0:
            return torch.empty_like(whole, device="cpu")
        self._tiles[_key(whole)] = (tile.reshape(-1), whole)
        return whole

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        index = len(self.draws)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if not isinstance(result, torch.Tensor) or not result.is_meta or func.is_view:
            return result
        name = func._schema.name.removeprefix("aten::")
        tile = None
        if name in ("randn", "rand", "randint") and index < len(self._given):
            kind, values = self._given[index]
            draw = self.draws[index]
            values = values.clamp(*draw.ends) if draw.ends else values
            tile = values.reshape(-1).to(result.dtype) if kind == draw.kind else None
        elif name in _FILLS or name == "full":
            tile = torch.full((1,), _FILLS.get(name, args[-1]), dtype=result.dtype, device="cpu")
        elif torch.Tag.pointwise in func.tags or name in _COPIES:
            tile = self._applied(func, args, kwargs, tensors)
        self._tiles.pop(_key(result), None)
        if tile is not None and len(tile) > 0 and _is_whole(result):
            self._tiles[_key(result)] = (tile, result)
        return result

    def _applied(
        self, func: Any, args: Any, kwargs: dict[str, Any], tensors: list[torch.Tensor]
    ) -> torch.Tensor | None:
        large = [x for x in tensors if x.ndim > 0 or x.is_meta]
        tiles = [self.tile_of(x) if _is_whole(x) else None for x in large]
        forms = {(x.shape, -1 if t is None else len(t)) for x, t in zip(large, tiles, strict=True)}
        if len(forms) != 1 or any(tile is None for tile in tiles):
            return None
        args, kwargs = tree_map_only(
            torch.Tensor, lambda x: self._tiles[_key(x)][0] if x.is_meta else x, (args, kwargs)
        )
        tile: torch.Tensor = func(
            *args, **({**kwargs, "device": "cpu"} if "device" in kwargs else kwargs)
        )
        return tile
