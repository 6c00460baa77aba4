"""Builds the source files of a library, for each GPU that it comes to run on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from assay import _engine
from assay._outcomes import Failure, Finding, Undecided

#: From this one on, code is built with the instructions that only its own architecture has.
_HOPPER = 90


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _engine.BuildError as error:
        finding = Finding("compile_error", str(error), "", {}, None, "")
        raise Failure(f"compile_error\n  {error}", (finding,)) from None
    except _engine.Unavailable as error:
        raise Undecided(str(error)) from None


def _with_absolute_folders(options: Sequence[str]) -> list[str]:
    """A later build may be from another working folder."""
    words = []
    for before, word in zip(["", *options], options, strict=False):
        if before in ("-I", "-L"):
            words.append(os.path.abspath(word))
        elif word[:2] in ("-I", "-L") and word[2:]:
            words.append(word[:2] + os.path.abspath(word[2:]))
        else:
            words.append(word)
    return words


class Sources:
    def __init__(self, files: Sequence[Path], options: Sequence[str], capability: int) -> None:
        self.files = [file.absolute() for file in files]
        self.capability = capability
        self._options = _with_absolute_folders(options)
        self._builds: dict[int, _engine.Build] = {}
        self._programs: dict[int, _engine.Program] = {}
        self._gpu_files: dict[int, Path] = {}
        self.numbers, self.digest = _engine.read_sources(self.files, self._options)

    def __getstate__(self) -> dict[str, object]:
        """Another process finds the same builds in the cache."""
        return {**vars(self), "_builds": {}, "_programs": {}}

    @cached_property
    def functions(self) -> dict[str, list[tuple[str, str, str]]]:
        return self._build_for(self.capability).functions()

    def for_simulator(self, capability: int) -> _engine.Program:
        if capability not in self._programs:
            with _explained():
                self._programs[capability] = self._build_for(capability).for_simulator()
        return self._programs[capability]

    def for_gpu(self, capability: int) -> Path:
        if capability not in self._gpu_files:
            with _explained():
                self._gpu_files[capability] = self._build_for(capability).for_gpu()
        return self._gpu_files[capability]

    def _build_for(self, gpu: int) -> _engine.Build:
        """Code for the architecture that was asked for, if that GPU runs it."""
        capability = self.capability if self.capability < min(gpu, _HOPPER) else gpu
        if capability not in self._builds:
            with _explained():
                self._builds[capability] = _engine.Build(self.files, self._options, capability)
        return self._builds[capability]
