"""Looks for the faults of a run that need no oracle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from assay._calls import Call
from assay._dtypes import NAMES, describe, differs
from assay._memory import Fault, poison_of
from assay.tracing.trace import result_name


def compare_forms(returned: list[Any], expected: Sequence[Any]) -> None:
    if len(returned) != len(expected):
        raise Fault(
            "mismatch", f"it returned {len(returned)} results, and the reference {len(expected)}"
        )
    for index, (got, wanted) in enumerate(zip(returned, expected, strict=True)):
        own = (tuple(got.shape), got.dtype) if isinstance(got, torch.Tensor) else got
        if own != wanted:
            shown = [describe(*x) if isinstance(x, tuple) else repr(x) for x in (wanted, own)]
            raise Fault(
                "mismatch",
                f"{result_name(index, len(expected))}: expected {shown[0]}, got {shown[1]}",
            )


def deviates(first: list[torch.Tensor], later: list[torch.Tensor]) -> bool:
    return any(map(differs, first, later))


def find_modified(call: Call, place: int, after: torch.Tensor, writable: set[int]) -> None:
    """For a storage that has changed."""
    names = call.names()
    owners = [index for index, own in enumerate(call.layouts) if own.storage == place]
    free = [call.layouts[index].within(after) for index in owners if index in writable]
    if any(x.is_contiguous() and x.nbytes == len(after) for x in free):
        return
    before = call.storages[place].clone()
    for own in (call.layouts[index] for index in owners if index in writable):
        # Elements that share an address cannot be copied to.
        extents = (
            n if stride else min(n, 1) for n, stride in zip(own.shape, own.strides, strict=True)
        )
        distinct = own._replace(shape=(*extents,))
        distinct.within(before).copy_(distinct.within(after))
    for index in owners:
        if differs(call.layouts[index].within(before), call.layouts[index].within(after)):
            raise Fault(
                "input_modified", f"it changed {names[index]}, which the reference does not"
            )
    if differs(before, after):
        raise Fault(
            "out_of_bounds",
            f"it wrote to memory that lies between the elements of {names[owners[0]]}",
        )


def find_unwritten(poisoned: list[torch.Tensor], later: list[torch.Tensor]) -> None:
    """With no reference: an element is unwritten if it holds the garbage of each run."""
    for index, (one, other) in enumerate(zip(poisoned, later, strict=False)):
        if one.dtype not in NAMES or one.shape != other.shape:
            continue
        word, bits = poison_of(one.dtype)
        places = ((one.view(word) == bits) & (other.view(word) != bits)).nonzero()
        if len(places):
            name = f"{result_name(index, len(poisoned))}{places[0].tolist()}"
            raise Fault(
                "unwritten_output",
                f"{name} was never written ({len(places)} of {one.numel()} elements)",
            )
