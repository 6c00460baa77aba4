"""Cases and their results as plain data, which can go to another process."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from assay import _engine
from assay._arguments import Signature
from assay._draws import Given
from assay.tracing.trace import Effects, result_name

#: An index among some tensors, and the start and the shape of a box within that one.
Window = tuple[int, Sequence[int], Sequence[int]]


class Layout(NamedTuple):
    """Where a tensor lies in one of a call's storages."""

    storage: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    requires_grad: bool

    def within(self, memory: torch.Tensor) -> torch.Tensor:
        blank = torch.empty(0, dtype=self.dtype, device=memory.device)
        return blank.set_(memory.untyped_storage(), self.offset, self.shape, self.strides)


@dataclass
class Call:
    """A case as plain data. Its tensors are the arguments, and then the upstream gradients."""

    signature: Signature
    #: None if there is no reference.
    effects: Effects | None
    storages: list[torch.Tensor]
    layouts: list[Layout]
    sizes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, signature: Signature, effects: Effects | None, tensors: Sequence[torch.Tensor]
    ) -> Call:
        call = cls(signature, effects, [], [])
        places: dict[int, int] = {}
        for x in tensors:
            storage = x.untyped_storage()
            place = places.setdefault(storage._cdata, len(places))
            if place == len(call.storages):
                call.storages.append(
                    torch.empty(0, dtype=torch.uint8, device=x.device).set_(storage)
                )
            offset = int(x.storage_offset())
            call.layouts.append(
                Layout(place, x.dtype, (*x.shape,), x.stride(), offset, x.requires_grad)
            )
        return call

    def tensors(self, storages: Sequence[torch.Tensor] | None = None) -> list[torch.Tensor]:
        return [own.within((storages or self.storages)[own.storage]) for own in self.layouts]

    def names(self) -> list[str]:
        count = len(self.effects.returns) if self.effects else 0
        outputs = self.effects.differentiable if self.effects else ()
        upstream = [f"the gradient of {result_name(index, count)}" for index in outputs]
        return [*self.signature.names, *upstream]


@dataclass
class Sample:
    """A case that is too large for the host. It is made on the device, by repeating its draws."""

    sizes: dict[str, int]
    draws: list[Given]
    upstream: list[torch.Tensor]
    seed: int
    upstream_layout: int
    #: The call that the reference was traced for, with no storages.
    foreseen: Call
    sources: list[Window]
    windows: list[Window]


@dataclass
class Ran:
    """What came of a case. Its tensors are on the host."""

    results: list[Any] = field(default_factory=list)
    #: The later runs whose results differ from the first's, each with what was different about it.
    deviations: list[tuple[list[Any], str]] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    #: The kind and the message of each finding.
    faults: list[tuple[str, str]] = field(default_factory=list)
    #: Why the case could not be run.
    obstacle: str = ""
    seconds: float = 0
    #: The simulator's own account, and whether only some blocks of a launch ran there.
    simulated: _engine.Execution | None = None
    is_block_sample: bool = False


def cut(tensor: torch.Tensor, first: Sequence[int], shape: Sequence[int]) -> torch.Tensor:
    box = tuple(slice(start, start + extent) for start, extent in zip(first, shape, strict=True))
    return tensor.detach()[box].to("cpu", copy=True)
