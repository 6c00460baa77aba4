"""Finds the user's own code among that of the libraries."""

import contextlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import torch

_TRITON = importlib.util.find_spec("triton")
_OWN = tuple(
    f"{Path(file).parent}/"
    for file in (__file__, torch.__file__, _TRITON and _TRITON.origin)
    if file
)
_INSTALLED = tuple(
    f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib", "purelib", "platlib")
)


def is_machinery(file: str) -> bool:
    """Whether the file is part of assay, of PyTorch or of Triton."""
    return file.startswith((*_OWN, "<frozen")) or file == contextlib.__file__


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED + _OWN) or "-packages/" in file


def calling_frame() -> FrameType:
    """The innermost frame of the user's, or else the thread's first."""
    frame = sys._getframe()
    while frame.f_back and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def calling_place() -> str:
    """As " at softmax.py:12". It is empty if none of the user's code is calling."""
    frame = calling_frame()
    file = frame.f_code.co_filename
    return "" if is_machinery(file) else f" at {os.path.basename(file)}:{frame.f_lineno}"


def user_line(frames: Iterable[traceback.FrameSummary]) -> str:
    """The innermost of the user's frames, as "file:line: code". It is empty if there is none."""
    own = [frame for frame in frames if not is_machinery(frame.filename)]
    return f"{own[-1].filename}:{own[-1].lineno}: {own[-1].line}".rstrip(": ") if own else ""


def explain(error: BaseException) -> str:
    """The error, and where the user's code raised it."""
    line = user_line(traceback.extract_tb(error.__traceback__))
    text = "".join(traceback.format_exception_only(error)).strip()
    return f"{text}\n  at {line}" if line else text
