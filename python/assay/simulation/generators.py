"""Random generators of the GPU's. Each is a seed and an offset, as CUDA's are, but gives other
numbers."""

from __future__ import annotations

import secrets
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from assay.simulation.card import cards
from assay.simulation.storages import GPU, names_gpu, unobserved

_Usual = torch.Generator
_STATE = struct.Struct("<QQ")
_DEFAULT_SEED = 67280421310721
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class GpuGenerator(_Usual):
    device = GPU
    _seed, _offset = _DEFAULT_SEED, 0

    def manual_seed(self, seed: int) -> GpuGenerator:
        self._seed, self._offset = int(seed) % (1 << 64), 0
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(53)).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> GpuGenerator:
        self._offset = int(offset)
        return self

    def get_state(self) -> torch.Tensor:
        with unobserved():
            packed = bytearray(_STATE.pack(self._seed, self._offset))
            return torch.frombuffer(packed, dtype=torch.uint8).clone()

    def set_state(self, state: torch.Tensor) -> GpuGenerator:
        with unobserved():
            self._seed, self._offset = _STATE.unpack(bytes(state.tolist()))
        return self

    def clone_state(self) -> GpuGenerator:
        return GpuGenerator().set_state(self.get_state())

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Lends its next numbers to the host's generator, which is as it was afterwards."""
        self._offset += 4
        host = torch.default_generator
        state = host.get_state()
        # The host's generator reads only the low half of a seed.
        host.manual_seed(
            (self._seed * _GOLDEN_RATIO + self._offset) * _GOLDEN_RATIO >> 32 & 0xFFFFFFFF
        )
        try:
            yield
        finally:
            host.set_state(state)


class _LikeUsual(type(_Usual)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _Usual)


class Generator(_Usual, metaclass=_LikeUsual):
    """Takes the place of `torch.Generator`."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return GpuGenerator() if cards[-1] and names_gpu(device) else _Usual(device)
