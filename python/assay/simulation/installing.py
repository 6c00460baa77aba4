"""Puts a simulated card in the machine's place, and takes it out again."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import overrides
from torch.utils import _python_dispatch

from assay._outcomes import Undecided
from assay.simulation import blind_spots, compiling, torch_cuda
from assay.simulation.card import Card, Patch, apply, cards
from assay.simulation.generators import GpuGenerator
from assay.simulation.operators import Operators
from assay.simulation.tensors import AsOnGpu

_undoing: list[Patch] = []


def new_card(capability: int) -> Card:
    return Card(capability, GpuGenerator().manual_seed(torch.initial_seed()))


def _all_patches() -> list[Patch]:
    patches = [*torch_cuda.patches(), *compiling.patches(), *blind_spots.patches()]
    if importlib.util.find_spec("triton"):
        try:
            from assay.simulation import triton_driver

            patches += triton_driver.patches()
        except (ImportError, AttributeError) as error:
            version = importlib.import_module("triton").__version__
            raise Undecided(f"assay cannot drive Triton {version}: {error}") from error
    return patches


def _patch_for(card: Card | None) -> None:
    if (card is None) == bool(_undoing):
        blind_spots.forget_answers()
    if card is None:
        apply(_undoing)
        compiling.restore()
        _undoing.clear()
    elif not _undoing:
        _undoing.extend(apply(_all_patches()))


@contextmanager
def _hiding(
    kind: type, count: Callable[[], int], pop: Callable[[], Any], push: Callable[[Any], None]
) -> Iterator[None]:
    """Takes the modes of one kind off one of PyTorch's stacks."""

    def take_all() -> list[Any]:
        return [pop() for _ in range(count())][::-1]

    modes = take_all()
    hidden = [(index, mode) for index, mode in enumerate(modes) if isinstance(mode, kind)]
    for mode in modes:
        if not isinstance(mode, kind):
            push(mode)
    try:
        yield
    finally:
        modes = take_all()
        for index, mode in hidden:
            modes.insert(index, mode)
        for mode in modes:
            push(mode)


@contextmanager
def installed(card: Card | None) -> Iterator[None]:
    """Code in the block sees this card, or with None the machine as it is. An enclosing simulation
    waits meanwhile."""
    enclosing = cards[-1].session if cards[-1] else None
    _patch_for(card)
    cards.append(card)
    try:
        with (
            _hiding(
                AsOnGpu,
                torch._C._len_torch_function_stack,
                overrides._pop_mode,
                overrides._push_mode,
            ),
            _hiding(
                Operators,
                torch._C._len_torch_dispatch_stack,
                _python_dispatch._pop_mode,
                _python_dispatch._push_mode,
            ),
        ):
            yield
    finally:
        cards.pop()
        _patch_for(cards[-1])
        if enclosing:
            enclosing.memory.distrust_copies()
