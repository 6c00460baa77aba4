"""Gives each config of Triton's autotuners its turn, since any may be chosen on some machine."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from assay._sizes import Size

#: A check compiles this many kernels for further configs, and one more for every few shapes.
_FIRST_COMPILES, _SHAPES_PER_COMPILE = 24, 4
#: It runs further configs for this many steps, of which one shape may take an eighth of the rest.
_STEPS, _SHARE = 1 << 28, 1 / 8
#: The first shapes also run in a call that tunes, and then one in a few. It times some configs.
_FIRST_TUNINGS, _SHAPES_PER_TUNING, _TIMED = 8, 3, 3
#: Triton compiles other code for an integer that is 1, or a multiple of this.
SPECIALIZED_MULTIPLE = 16


class TooManyCompiles(Exception):
    """A config is left out of this case."""


def name_of(tuner: Any) -> str:
    return str(tuner.base_fn.__name__)


def describe(config: Any) -> str:
    settings = {k: v for k, v in config.all_kwargs().items() if (k, v) != ("num_ctas", 1)}
    return "{" + ", ".join(f"{name}: {value}" for name, value in settings.items()) + "}"


class Turn:
    """Which config each autotuner takes in one run of the user's code."""

    def __init__(self, number: int = 0, timed: float = 0, rota: Rota | None = None) -> None:
        """Each takes its config of that number, or the next that fits. Its first call with each key
        first runs so many configs as are `timed`, as Triton's does."""
        self.number = number
        self.timed = timed
        self.rota = rota
        #: By autotuner, and by the count of its earlier calls in the run.
        self.chosen: dict[tuple[Any, int], Any] = {}
        self.calls: Counter[Any] = Counter()
        #: The number of the next turn that has something new to try.
        self.following: int | None = None
        #: The most configs that any autotuner has had to choose from, and what the run has cost.
        self.choices = 0
        self.steps = 0
        #: The autotuner that is launching, and its config if that is not `best_config`.
        self.running: tuple[Any, Any] | None = None
        #: Whether that launch may use a kernel that the check has not used before.
        self.may_compile = True
        self.caches: dict[Any, dict[Any, Any]] = {}
        #: By autotuner and key, the configs that earlier calls could have left in its cache.
        self.cached: dict[Any, dict[Any, None]] = rota.cached if rota else {}

    def begin(self) -> None:
        self.caches.clear()
        self.calls.clear()

    def note_choice(self, tuner: Any, config: Any, number: int, choices: int) -> None:
        """For a config that has run. Its number is past the choices if the turn has come round."""
        self.choices = max(self.choices, choices)
        if self.number <= number < choices - 1:
            self.following = min(number + 1, self.following or choices)
        if self.rota:
            self.rota.ran[tuner].add(config)

    def admit(self, kernel: str | None) -> None:
        """Comes before a launch of the kernel with that hash, or with None before a compile."""
        if self.rota is None or kernel in self.rota.kernels:
            return
        if not self.may_compile:
            self.rota.spend(is_final=kernel is not None)
        if kernel is not None:
            self.rota.kernels.add(kernel)

    def repeated(self) -> Turn:
        turn = Turn(self.number, self.timed)
        turn.chosen, turn.cached = dict(self.chosen), self.cached
        return turn

    def describe_launch(self) -> str:
        if self.running is None:
            return ""
        tuner, config = self.running
        return f" with the config {describe(config or tuner.best_config)}"

    def added_to(self, message: str) -> str:
        """A finding within a launch names its config already."""
        is_named = not self.timed and "with the config" in message
        return message if is_named or str(self) in message else f"{message}; {self}"

    def __str__(self) -> str:
        """It is empty if no autotuner had a choice."""
        parts = {f"{describe(x)} of {name_of(tuner)}": 0 for (tuner, _), x in self.chosen.items()}
        text = f"with the config {' and '.join(parts)}" if parts else ""
        if text and self.timed:
            text += (
                ", in the call that tunes it, which runs the kernel more than once (see "
                "restore_value and reset_to_zero)"
            )
        return text


class Rota:
    """Shares out the turns of one check.

    At sizes that are new, every config runs. At sizes that have run, where only the values differ,
    the configs take one case each. Further configs have budgets of their own, so that the first
    gets as many cases as a kernel with no autotuner. Compiles count whether or not Triton has
    them cached, so that a check does the same work every time.
    """

    def __init__(self, sizes: Sequence[Size]) -> None:
        self._sizes = [size for size in sizes if size.low < size.high]
        #: By sizes, the turns that have run there. The next to be repeated is first.
        self._turns: dict[Any, list[Turn]] = {}
        #: The turns of the latest case, and which of them drew each message.
        self._latest: list[Turn] = []
        self._blamed: dict[str, Turn] = {}
        self._allowance: float = _FIRST_COMPILES
        self._steps: float = _STEPS
        self._kind = ""
        self._had_turn: set[tuple[int, str]] = set()
        self._had_free: set[tuple[Any, Any, str]] = set()
        #: The turn that has failed, while its case is shrunk.
        self.pinned: Turn | None = None
        self.kernels: set[str] = set()
        self.cached: dict[Any, dict[Any, None]] = {}
        self.ran: defaultdict[Any, set[Any]] = defaultdict(set)
        self.unfit: defaultdict[Any, set[Any]] = defaultdict(set)
        self._short_shapes: set[int] = set()

    def turns_for(self, sizes: Mapping[str, int], is_huge: bool) -> Iterator[Turn]:
        """Each must have run before the next is asked for."""
        self._latest, self._blamed = [], {}
        for turn in self._plan(sizes, is_huge):
            self._latest.append(turn)
            yield turn

    def _plan(self, sizes: Mapping[str, int], is_huge: bool) -> Iterator[Turn]:
        key = tuple(sizes.items())
        if self.pinned:
            yield self.pinned.repeated()
            return
        if known := self._turns.get(key):
            known.append(known.pop(0))
            yield known[0].repeated()
            return
        self._allowance += 1 / _SHAPES_PER_COMPILE
        self._kind = "huge" if is_huge else self._kind_of(sizes)
        first, count = Turn(rota=self), len(self._turns)
        yield first
        turns, spare = [first], self._steps * _SHARE
        # Where the budgets do not serve all, each shape starts with another config.
        pending = deque(range(first.following or first.choices, first.choices))
        pending.rotate(-count)
        while pending:
            number = pending.popleft()
            is_owed = bool(self._kind) and (number, self._kind) not in self._had_turn
            if not is_owed and spare < first.steps:
                self._short_shapes.add(count)
                continue
            turns.append(turn := Turn(number, rota=self))
            yield turn
            spare, self._steps = spare - turn.steps, self._steps - (0 if is_owed else turn.steps)
            tried = range(number, turn.following or first.choices)
            self._had_turn.update((own, self._kind) for own in tried)
            pending = deque(own for own in pending if own not in tried)
        is_due = count % _SHAPES_PER_TUNING == 0 and spare >= (_TIMED + 1) * first.steps
        if first.chosen and (count < _FIRST_TUNINGS or is_due):
            winner = turns[count // _SHAPES_PER_TUNING % len(turns)]
            yield (tuning := Turn(winner.number, _TIMED, self))
            self._steps -= tuning.steps * is_due
        self._turns[key] = turns

    def _kind_of(self, sizes: Mapping[str, int]) -> str:
        """Each config runs at a shape of each kind, whatever that costs. Many have no kind."""
        if any(sizes.get(size.name, 2) < 2 for size in self._sizes if not size.choices):
            return ""
        long = [size for size in self._sizes if size.high >= 4 * SPECIALIZED_MULTIPLE]
        is_aligned = all(sizes.get(size.name, 0) % SPECIALIZED_MULTIPLE == 0 for size in long)
        return "aligned" if is_aligned else "ragged"

    def is_free(self, tuner: Any, config: Any) -> bool:
        is_first = bool(self._kind) and (tuner, config, self._kind) not in self._had_free
        self._had_free.add((tuner, config, self._kind))
        return is_first

    def spend(self, is_final: bool) -> None:
        if self._allowance < 1:
            self._short_shapes.add(len(self._turns))
            raise TooManyCompiles
        self._allowance -= is_final

    def blame(self, message: str) -> None:
        """Says that the latest turn has drawn a finding."""
        if self._latest:
            self._blamed.setdefault(message, self._latest[-1])

    def pin(self, message: str) -> None:
        """Takes the message of the latest case's finding, which may be the oracle's."""
        if self.pinned or not self._latest:
            return
        named = [turn for turn in self._latest[1:] if str(turn) in message]
        guess = max(named, key=lambda turn: len(str(turn)), default=self._latest[0])
        self.pinned = self._blamed.get(message, guess)

    def remarks(self) -> list[str]:
        return [
            f"Of the {len(tuner.configs)} configs of {name_of(tuner)}, {len(ran)} ran."
            for tuner, ran in self.ran.items()
        ]

    def unchecked(self) -> list[str]:
        lines = [
            f"the config {describe(config)} of {name_of(tuner)}, which "
            + ("does not fit this GPU" if config in self.unfit[tuner] else "no case called for")
            for tuner, ran in self.ran.items()
            for config in tuner.configs
            if config not in ran
        ]
        if len(self.ran) > 1:
            lines.append("most combinations of the configs of different autotuners")
        if self._short_shapes:
            lines.append(
                f"some configs at {len(self._short_shapes)} of the {len(self._turns)} shapes, "
                "where they would have taken too many compiles or steps"
            )
        return lines
