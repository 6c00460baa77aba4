"""The GPU that code sees, and the patches that make it see one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn
from weakref import WeakKeyDictionary

from assay import _engine
from assay._outcomes import Undecided

if TYPE_CHECKING:
    from assay.simulation.session import Session

_ABSENT = object()


class Card:
    def __init__(self, capability: int, generator: Any) -> None:
        self.architecture = _engine.Architecture(capability)
        self.generator = generator
        #: The storages whose addresses the code has asked for, which stay the same in each session.
        self.addresses: WeakKeyDictionary[Any, tuple[int, Any]] = WeakKeyDictionary()
        #: None between the runs of a check, when only `inputs` and the reference are called.
        self.session: Session | None = None


#: The last is the one that code sees. None stands for the machine as it is.
cards: list[Card | None] = [None]


def current_card() -> Card:
    if cards[-1] is None:
        raise Undecided("this belongs to a simulated GPU, and the simulation has ended")
    return cards[-1]


def current_session() -> Session:
    session = current_card().session
    if session is None:
        raise Undecided("on sim, only the subject may use the GPU, and not inputs or the reference")
    return session


def refuse(what: str) -> NoReturn:
    current_session().refuse(f"the simulator cannot imitate {what}")


class Patch(NamedTuple):
    owner: Any
    name: str
    replacement: Any


def answering(owner: Any, name: str, answer: Callable[..., Any]) -> Patch:
    """A module that imports the function by name may keep it, so it is the usual one afterwards."""
    usual = getattr(owner, name)

    @functools.wraps(usual)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return (usual if cards[-1] is None else answer)(*args, **kwargs)

    return Patch(owner, name, replacement)


def apply(patches: Iterable[Patch]) -> list[Patch]:
    """Gives the patches that undo these."""
    undoing = []
    for owner, name, replacement in patches:
        undoing.append(Patch(owner, name, vars(owner).get(name, _ABSENT)))
        if replacement is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, replacement)
    return undoing[::-1]


@contextmanager
def attributes(owner: Any, **values: Any) -> Iterator[None]:
    undoing = apply(Patch(owner, name, value) for name, value in values.items())
    try:
        yield
    finally:
        apply(undoing)
