"""`load`: CUDA source files with their host code, as functions that take tensors."""

from __future__ import annotations

import ctypes
import operator
import os
import shlex
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from assay import _engine
from assay._building import Sources
from assay._outcomes import Undecided

File = str | os.PathLike[str]
_WORD = struct.Struct("<Q")


class Parameter(NamedTuple):
    type: str
    #: As `struct` names it. It is empty for a type that cannot be passed.
    format: str
    name: str


#: Takes a function's arguments, as tensors and words, and gives its result's word.
Caller = Callable[["Function", list[int | torch.Tensor]], int]
_callers: list[Caller] = []


@contextmanager
def calls_going_to(caller: Caller) -> Iterator[None]:
    _callers.append(caller)
    try:
        yield
    finally:
        _callers.pop()


@cache
def _thunk(file: Path, name: str) -> Any:
    thunk = ctypes.CDLL(str(file))[f"assay_call_{name}"]
    thunk.restype = ctypes.c_char_p
    return thunk


def _call_on_gpu(function: Function, arguments: list[int | torch.Tensor]) -> int:
    tensors = [x for x in arguments if isinstance(x, torch.Tensor)]
    if not torch.cuda.is_available() or (tensors and not any(x.is_cuda for x in tensors)):
        raise Undecided(
            f"{function.name} launches CUDA kernels, so it needs tensors on a GPU, or a check "
            'with device="sim"'
        )
    major, minor = torch.cuda.get_device_capability()
    words = [x.data_ptr() if isinstance(x, torch.Tensor) else x for x in arguments]
    result = ctypes.c_uint64()
    thunk = _thunk(function.sources.for_gpu(10 * major + minor), function.name)
    if exception := thunk((ctypes.c_uint64 * len(words))(*words), ctypes.byref(result)):
        raise RuntimeError(f"{function.name} threw: {exception.decode(errors='replace')}")
    return result.value


def _word_of(value: Any, parameter: Parameter) -> int | torch.Tensor:
    if parameter.format == "P":
        if isinstance(value, torch.Tensor):
            return value
        # A stream, a ctypes pointer, an address or None.
        value = getattr(value, "cuda_stream", value)
        value = value.value if isinstance(value, ctypes.c_void_p) else value
        return int(_WORD.unpack(_WORD.pack(0 if value is None else value))[0])
    if parameter.format == "?":
        value = operator.index(value)
    if parameter.format == "f" and isinstance(value, int | float):
        # C rounds a double that is too large to infinity, where struct would refuse it.
        value = ctypes.c_float(value).value
    return int.from_bytes(struct.pack(f"<{parameter.format}", value), "little")


class Function:
    """An `extern "C"` function of a library."""

    def __init__(self, sources: Sources, name: str) -> None:
        self.sources = sources
        self.name = self.__name__ = name
        self._result, *self.parameters = (Parameter(*own) for own in sources.functions[name])

    def __repr__(self) -> str:
        listed = ", ".join(f"{own.type} {own.name}".strip() for own in self.parameters)
        return f"{self._result.type} {self.name}({listed})"

    def __call__(self, *args: Any) -> Any:
        if self._result.format == "" and self._result.type != "void":
            raise TypeError(f"{self} cannot be called: only a number can be taken from it")
        if len(args) != len(self.parameters):
            raise TypeError(f"{self} takes {len(self.parameters)} arguments, not {len(args)}")
        arguments = [*map(self._argument, args, self.parameters)]
        word = (_callers[-1] if _callers else _call_on_gpu)(self, arguments)
        format = self._result.format.replace("P", "Q")
        return struct.unpack_from(f"<{format}", _WORD.pack(word))[0] if format else None

    def _argument(self, value: Any, parameter: Parameter) -> int | torch.Tensor:
        if not parameter.format:
            raise TypeError(
                f"{self} cannot be called: only pointers and numbers can be passed, and not a "
                f"{parameter.type}"
            )
        try:
            return _word_of(value, parameter)
        except (struct.error, TypeError):
            shown = "a tensor" if isinstance(value, torch.Tensor) else repr(value)
            raise TypeError(f"{self} cannot take {shown} for {parameter.name}") from None


class Library:
    """Its attributes are the `extern "C"` functions of its source files."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        vars(self).update({name: Function(sources, name) for name in sources.functions})

    def __deepcopy__(self, _: Any) -> Library:
        return self

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        names = ", ".join(self._sources.functions) or "none"
        raise AttributeError(
            f'{self._sources.files[0].name} defines no extern "C" function {name}: it has {names}'
        )


def load(
    source: File | Sequence[File], *, arch: str | None = None, options: Sequence[str] | str = ()
) -> Library:
    """Builds a `.cu` file with its host code, and gives its `extern "C"` functions.

    They take tensors as pointers, and numbers. Within `check` they run on its device, and otherwise
    on the GPU. The build is cached.

    Args:
        source: A source file, or several that are linked together.
        arch: The GPU to compile for, such as "sm_80". The default is this machine's, or "sm_90".
        options: For nvcc, such as `["-I", "include", "-std=c++20"]`.

    Raises:
        ValueError: A file or a header is missing.
        Failure: It does not compile.
        Undecided: There is no nvcc.
    """
    __tracebackhide__ = True
    files = [source] if isinstance(source, str | os.PathLike) else [*source]
    if not files:
        raise ValueError("load needs a source file")
    words = shlex.split(options) if isinstance(options, str) else [*map(os.fspath, options)]
    return Library(Sources([*map(Path, files)], words, _engine.capability_of(arch)))
