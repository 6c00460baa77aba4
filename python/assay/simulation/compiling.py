"""Runs what `torch.compile` is given eagerly. It would see tensors on the host, and write C++."""

import importlib
import sys
from typing import Any

import torch

from assay.simulation.card import Patch, answering, apply, current_card

_EVALUATOR = "torch._dynamo.eval_frame"
#: Dynamo takes seconds to import, so it is patched only once something has asked for it.
_undoing: list[Patch] = []


def _decline(callback: Any) -> None:
    if callable(callback) and (session := current_card().session):
        session.has_skipped_compile = True


def _patch_dynamo() -> None:
    if not _undoing:
        evaluator = importlib.import_module(_EVALUATOR)
        own = [
            Patch(evaluator, "_stance", evaluator.DynamoStance("force_eager")),
            answering(evaluator, "_callback_from_stance", _decline),
        ]
        _undoing.extend(apply(own))


def patches() -> list[Patch]:
    usual = torch.compile

    def compile_later(*args: Any, **kwargs: Any) -> Any:
        _patch_dynamo()
        return usual(*args, **kwargs)

    if _EVALUATOR in sys.modules:
        _patch_dynamo()
    return [answering(torch, "compile", compile_later)]


def restore() -> None:
    apply(_undoing)
    _undoing.clear()
