"""Takes over the random draws inside the user's `inputs`."""

import math
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from assay._modes import DispatchMode, OnHost

Kind = Literal["real", "fraction", "integer"]

#: Tensors with more elements than this are made on the far device, if there is one.
_MOST_ON_HOST = 1 << 16
#: Two counts that are this long may still be broadcast against each other on the host.
_LONGEST_COUNT = 1 << 11
_EXACT_IN_DOUBLE = 1 << 53


class Draw(NamedTuple):
    kind: Kind
    shape: tuple[int, ...]
    dtype: torch.dtype
    #: The least and the greatest value, for integers.
    ends: tuple[int, int] | None = None


#: Values for one draw, and what they were generated as.
Given = tuple[Kind, torch.Tensor]


def repeated(values: torch.Tensor, shape: Sequence[int], device: str) -> torch.Tensor:
    """A new tensor of this shape, filled by repeating the values."""
    tile, count = values.to(device).reshape(-1), math.prod(shape)
    whole = torch.empty(count, dtype=tile.dtype, device=device)
    if count and not len(tile):
        return whole.zero_().view(shape)
    rest = count % max(len(tile), 1)
    if count >= len(tile) > 0:
        whole[: count - rest].view(-1, len(tile)).copy_(tile)
    whole[count - rest :] = tile[:rest]
    return whole.view(shape)


def _named_arguments(func: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    return {a.name: value for a, value in zip(func._schema.arguments, args, strict=False)} | kwargs


def _integer_ends(named: dict[str, Any], dtype: torch.dtype) -> tuple[int, int]:
    end = named.get("high", named.get("to"))
    if end is None:
        end = 2 if dtype == torch.bool else torch.iinfo(dtype).max + 1
    low = named.get("low", named.get("from", 0))
    if low >= end:
        raise RuntimeError(f"there is no integer from {low} and below {end}")
    return max(low, -_EXACT_IN_DOUBLE), min(end - 1, _EXACT_IN_DOUBLE)


_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("randn", "randn_like", "normal", "normal_"), "real"),
    **dict.fromkeys(("rand", "rand_like", "uniform_", "bernoulli", "bernoulli_"), "fraction"),
    **dict.fromkeys(("randint", "randint_like", "random_"), "integer"),
}


class Drawing(DispatchMode):
    """Gives each draw the values that the engine generated for it, or else PyTorch's own."""

    def __init__(self, given: Sequence[Given] = (), far: str | None = None, tracks: bool = False):
        super().__init__()  # type: ignore[no-untyped-call]
        self.draws: list[Draw] = []
        #: Whether anything else was random, such as a permutation or Python's own generator.
        self.uses_seed = False
        self._given = given
        self._far = far
        #: For each storage: the draws that have gone into it, and a tensor that keeps it alive.
        self._origins: dict[int, tuple[set[int], torch.Tensor]] | None = {} if tracks else None

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Runs the block under this mode, and leaves every generator as it was."""
        numpy = sys.modules.get("numpy.random")
        generators: list[tuple[Any, Any, Any]] = [
            (random.getstate, random.setstate, random.seed),
            *([(numpy.get_state, numpy.set_state, numpy.seed)] if numpy else []),
        ]
        states = [get() for get, _, _ in generators]
        torch_state = torch.get_rng_state()
        torch.default_generator.manual_seed(seed)
        for _, _, start in generators:
            start(seed)
        started = [repr(get()) for get, _, _ in generators] if self._origins is not None else None
        try:
            with OnHost(), self:
                yield
            if started is not None:
                self.uses_seed |= started != [repr(get()) for get, _, _ in generators]
        finally:
            torch.set_rng_state(torch_state)
            for (_, restore, _), state in zip(generators, states, strict=True):
                restore(state)

    def tiled(self, tile: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        """A tensor beside the draws, which repeats these values."""
        return repeated(tile, shape, self._far or "cpu")

    def origins_of(self, tensor: torch.Tensor) -> set[int]:
        found = (self._origins or {}).get(tensor.untyped_storage()._cdata)
        return found[0] if found else set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        first_draw = len(self.draws)
        name = func._schema.name.removeprefix("aten::")
        device = self._device_for(name, _named_arguments(func, args, kwargs), tensors)
        if any(x.device.type != device for x in tensors):
            if func._schema.is_mutable and args[0].device.type != device:
                device = args[0].device.type
            args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to(device), (args, kwargs))
        if name in _KINDS:
            result = self._draw(name, _named_arguments(func, args, kwargs), device)
        else:
            self.uses_seed |= torch.Tag.nondeterministic_seeded in func.tags
            result = func(*args, **({**kwargs, "device": device} if "device" in kwargs else kwargs))
        if self._origins is not None:
            origins = set(range(first_draw, len(self.draws)))
            if not name.endswith("_like"):
                origins = origins.union(*map(self.origins_of, tensors))
            for x in tree_leaves(result):
                if isinstance(x, torch.Tensor):
                    self._origins[x.untyped_storage()._cdata] = (origins | self.origins_of(x), x)
        return result

    def _device_for(self, name: str, named: dict[str, Any], tensors: list[torch.Tensor]) -> str:
        if self._far is None:
            return "cpu"
        is_large = (
            any(x.device.type == self._far or x.numel() > _MOST_ON_HOST for x in tensors)
            or (isinstance(named.get("size"), list) and math.prod(named["size"]) > _MOST_ON_HOST)
            or (name in ("arange", "eye") and named.get("end", named.get("n", 0)) > _LONGEST_COUNT)
        )
        return self._far if is_large else "cpu"

    def _draw(self, name: str, named: dict[str, Any], device: str) -> torch.Tensor:
        kind = _KINDS[name]
        tensors = [x for key, x in named.items() if isinstance(x, torch.Tensor) and key != "out"]
        like: torch.Tensor | None = named.get("out", tensors[0] if tensors else None)
        shape = tuple(named["size"] if "size" in named else tensors[0].shape)
        usual = torch.int64 if kind == "integer" else torch.get_default_dtype()
        dtype = named.get("dtype") or (usual if like is None else like.dtype)
        if kind == "integer":
            values = self._next(Draw(kind, shape, torch.int64, _integer_ends(named, dtype)), device)
        elif name.startswith("bernoulli"):
            chance = named.get("p", named["self"] if name == "bernoulli" else 0.5)
            values = self._next(Draw(kind, shape, torch.float32), device) < chance
        else:
            values = self._next(Draw(kind, shape, dtype), device).to(dtype)
            start = named.get("mean", named.get("from", 0))
            scale = named.get("std", 1) if kind == "real" else named.get("to", 1) - start
            is_plain = not isinstance(start + scale, torch.Tensor) and (start, scale) == (0, 1)
            values = values if is_plain else values * scale + start
        if like is not None and ("out" in named or name.endswith("_")):
            return (like.resize_(shape) if "out" in named else like).copy_(values)
        if name.endswith("_like") and not tensors[0].is_contiguous():
            layout = named.get("memory_format") or torch.preserve_format
            return torch.empty_like(tensors[0], dtype=dtype, memory_format=layout).copy_(values)
        return values.to(dtype)

    def _next(self, draw: Draw, device: str) -> torch.Tensor:
        index = len(self.draws)
        self.draws.append(draw)
        if device == "meta":
            return torch.empty(draw.shape, dtype=draw.dtype, device=device)
        if index < len(self._given) and self._given[index][0] == draw.kind:
            values = self._given[index][1]
            # A range may depend on earlier draws, and so differ from the one that was foreseen.
            return repeated(values.clamp(*draw.ends) if draw.ends else values, draw.shape, device)
        if draw.ends:
            return torch.randint(draw.ends[0], draw.ends[1] + 1, draw.shape, device=device)
        make = torch.randn if draw.kind == "real" else torch.rand
        return make(draw.shape, dtype=draw.dtype, device=device)
