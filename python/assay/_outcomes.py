"""The three ways that a check can end."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Result:
    """What a check that passed has covered. Printing it gives the whole account."""

    #: The cases that passed, and those on which the oracle could not tell right from wrong.
    passed: int
    undecided: int
    #: The least and the greatest value of each size that ran.
    sizes: dict[str, tuple[int, int]]
    #: The relative error that would have been caught in a typical element, unless all were exact.
    resolution: float | None
    #: What the pass does not show.
    unchecked: tuple[str, ...]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Finding:
    """Something that the subject did wrong, on the smallest case that was found to show it."""

    #: Such as "mismatch", "unwritten_output", "input_modified", "out_of_bounds" or "timeout".
    kind: str
    message: str
    device: str
    sizes: dict[str, Any]
    #: The subject's arguments, on the host. None if they are too large for it.
    arguments: Any = field(repr=False)
    #: Lines of Python that repeat it.
    reproducer: str = field(repr=False)


class Failure(AssertionError):
    """The subject is wrong."""

    __module__ = "assay"

    def __init__(self, text: str, findings: tuple[Finding, ...] = ()) -> None:
        super().__init__(text)
        self.findings = findings


class Undecided(Exception):
    """The subject is not known to be right or wrong. The message says what would settle it."""

    __module__ = "assay"
