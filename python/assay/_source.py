"""Reads a subject's own code: the numbers at which it may change course, and a digest of it."""

import functools
import hashlib
import itertools
import sys
import traceback
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from assay import _arguments
from assay._building import Sources
from assay._frames import is_machinery
from assay._library import Function, Library

_MOST_FUNCTIONS = 200


class Source(NamedTuple):
    numbers: set[int]
    digest: str
    #: The CUDA sources that it is seen to call.
    libraries: list[Sources]
    uses_triton: bool

    @property
    def has_kernels(self) -> bool:
        return self.uses_triton or bool(self.libraries)


def name_of(subject: Any) -> str:
    while isinstance(subject, functools.partial):
        subject = subject.func
    owner = getattr(subject, "__self__", None)
    return (
        owner.__name__
        if isinstance(owner, type)
        else getattr(subject, "__name__", type(subject).__name__)
    )


def _parts_of(thing: Any) -> list[Any]:
    """What a call of it may use."""
    if isinstance(thing, tuple | list | frozenset | dict):
        return [*(thing.values() if isinstance(thing, dict) else thing)][:_MOST_FUNCTIONS]
    if isinstance(thing, types.CodeType):
        return [*thing.co_consts]
    if isinstance(thing, types.FunctionType):
        if is_machinery(thing.__code__.co_filename):
            return [getattr(thing, "__wrapped__", None)]
        names = _names_in(thing.__code__)
        used = [thing.__globals__.get(name) for name in names]
        used += [cell.cell_contents for cell in thing.__closure__ or () if cell != types.CellType()]
        modules = [vars(x) for x in used if isinstance(x, types.ModuleType)]
        used += [
            module.get(name)
            for module in modules
            if not is_machinery(module.get("__file__") or "<frozen")
            for name in names
        ]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *used]
    if isinstance(thing, type):
        return [vars(thing).get(name) for name in ("forward", "backward", "__call__")]
    if isinstance(thing, torch.nn.Module):
        held = [x for part in thing.modules() for x in vars(part).values()]
        return [
            *(type(part) for part in thing.modules()),
            *(x for x in held if isinstance(x, Library | Function)),
        ]
    if isinstance(thing, Library | Function):
        return [*vars(thing).values()] if isinstance(thing, Library) else [thing.sources]
    if isinstance(thing, types.MethodType | staticmethod | functools.partial):
        return [getattr(thing, name, None) for name in ("__func__", "__self__", "func", "keywords")]
    # Triton keeps a kernel's function and an autotuner's settings under these names.
    is_tritons = any(own.__module__.startswith("triton") for own in type(thing).__mro__)
    return (
        [vars(thing).get(name) for name in ("fn", "configs", "kwargs", "value")]
        if is_tritons and hasattr(thing, "__dict__")
        else []
    )


def _names_in(code: types.CodeType) -> list[str]:
    inner = [x for x in code.co_consts if isinstance(x, types.CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def launchers() -> list[Any]:
    """The code of the user's functions that are running now, and the numbers that it names."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    own = itertools.takewhile(lambda frame: frame.f_code.co_filename != _arguments.__file__, frames)
    parts: list[Any] = []
    for frame in (frame for frame in own if not is_machinery(frame.f_code.co_filename)):
        named = map(frame.f_globals.get, _names_in(frame.f_code))
        parts += [frame.f_code, *(value for value in named if type(value) is int)]
    return parts


def read_source(subject: Any, called: Iterable[Any] = ()) -> Source:
    """`called` are CUDA sources, Triton kernels and their launchers that it is known to use."""
    numbers = set()
    digest = hashlib.sha256()
    seen: dict[int, Any] = {}
    functions = 0
    pending = [subject, *called]
    while pending and functions < _MOST_FUNCTIONS:
        thing = pending.pop(0)
        if isinstance(thing, int | float):
            digest.update(repr(thing).encode())
            if type(thing) is int and abs(thing) < 1 << 62:
                numbers.add(abs(thing))
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            if isinstance(thing, types.CodeType):
                functions += 1
                digest.update(thing.co_code + repr(thing.co_names).encode())
            pending += _parts_of(thing)
    libraries = [x for x in [*seen.values(), *pending] if isinstance(x, Sources)]
    for library in libraries:
        numbers |= library.numbers
        digest.update(library.digest.encode())
    uses_triton = any(type(x).__name__ == "JITFunction" for x in [*seen.values(), *pending])
    return Source(numbers, digest.hexdigest()[:16], libraries, uses_triton)
