"""Learns what `inputs` draws, from a few calls of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from assay._draws import Draw, Kind
from assay._dtypes import HALVES, name_of


class Sighting(NamedTuple):
    """The draws at some sizes, with the name and the dtype of each argument that one goes into."""

    draws: list[Draw]
    uses: list[list[tuple[str, torch.dtype]]]


@dataclass(frozen=True)
class Slot:
    """One of the inputs that the engine generates."""

    name: str
    kind: Kind
    dtype: str
    #: For each axis: the size that it mostly grows with, or else its extent.
    axes: tuple[str, ...]
    ends: tuple[int, int] | None

    @property
    def is_fraction(self) -> bool:
        return self.kind == "fraction"

    def form_of(self, draw: Draw | None) -> tuple[list[int], tuple[int, int] | None]:
        """The draw's shape and range, at this slot's rank."""
        rank = len(self.axes)
        if draw is None or draw.kind != self.kind:
            return [0] * rank, self.ends
        shape = [1] * (rank - len(draw.shape)) + list(draw.shape)
        return shape[len(shape) - rank :], draw.ends


def slots_of(
    base: Sighting, others: Mapping[str, Sighting], taken: Sequence[str] = ()
) -> list[Slot]:
    """`others` has, for each size, the sighting in which that one differs from the base."""
    fullest = max([base, *others.values()], key=lambda sighting: len(sighting.draws))
    slots: list[Slot] = []
    for index, (draw, uses) in enumerate(zip(*fullest, strict=True)):
        dtypes = {dtype for _, dtype in uses}
        # The cases for a half then serve a draw that is only converted to it afterwards.
        is_narrowed = draw.kind != "integer" and len(dtypes) == 1 and dtypes <= set(HALVES)
        wanted = name = uses[0][0] if uses else "an unused draw"
        while name in [*taken, *(slot.name for slot in slots)]:
            name = f"{wanted} (draw {index + 1})" if name == wanted else f"{name}'"
        axes = tuple(_axis(base, others, index, draw, dim) for dim in range(len(draw.shape)))
        slots.append(
            Slot(
                name,
                draw.kind,
                name_of(dtypes.pop() if is_narrowed else draw.dtype),
                axes,
                draw.ends,
            )
        )
    return slots


def _axis(base: Sighting, others: Mapping[str, Sighting], index: int, draw: Draw, dim: int) -> str:
    def extent_in(sighting: Sighting) -> int:
        shape = sighting.draws[index].shape if index < len(sighting.draws) else ()
        return shape[dim] if len(shape) == len(draw.shape) else draw.shape[dim]

    growths = {name: extent_in(other) - extent_in(base) for name, other in others.items()}
    name = max(growths, key=growths.__getitem__, default="")
    return name if name and growths[name] > 0 else str(draw.shape[dim])
