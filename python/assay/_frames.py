"""Finds the user's own code among that of the libraries."""

import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import torch

_OWN = tuple(f"{Path(file).parent}/" for file in (__file__, torch.__file__))
_INSTALLED = tuple(
    f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib", "purelib", "platlib")
)


def is_machinery(file: str) -> bool:
    """Whether the file is part of assay, of PyTorch or of Triton."""
    return file.startswith(_OWN) or "/site-packages/triton/" in file or file.startswith("<frozen")


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED + _OWN) or "-packages/" in file


def calling_frame() -> FrameType:
    """The innermost frame of the user's, or else the thread's first."""
    frame = sys._getframe()
    while frame.f_back and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def user_line(frames: Iterable[traceback.FrameSummary]) -> str:
    """The innermost of the user's frames, as "file:line: code". It is empty if there is none."""
    own = [frame for frame in frames if not is_machinery(frame.filename)]
    return f"{own[-1].filename}:{own[-1].lineno}: {own[-1].line}".rstrip(": ") if own else ""


def explain(error: BaseException) -> str:
    """The error, and where the user's code raised it."""
    line = user_line(traceback.extract_tb(error.__traceback__))
    text = "".join(traceback.format_exception_only(error)).strip()
    return f"{text}\n  at {line}" if line else text
