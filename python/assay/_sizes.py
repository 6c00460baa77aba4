"""Reads the `sizes` of a check."""

import itertools
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

MOST_SETTINGS = 16
_LARGEST = 1 << 40
_FORMS = "(low, high), (low, high, multiple_of) or a list of values"


@dataclass(frozen=True)
class Size:
    """A whole number that the engine varies. Both ends are among its values."""

    name: str
    low: int
    high: int
    step: int = 1
    #: If there are any, these alone, in rising order.
    choices: tuple[int, ...] = ()

    def nearest(self, wanted: int) -> int:
        if self.choices:
            return min(self.choices, key=lambda choice: abs(choice - wanted))
        return min(max(wanted - wanted % self.step, self.low), self.high)

    def pair(self) -> tuple[int, int]:
        """Two ordinary values, which show how a shape grows with this size."""
        first = self.nearest(max(min(32, self.high // 2), 1))
        larger = [choice for choice in self.choices if choice > first]
        return first, larger[0] if larger else self.nearest(2 * max(first, self.step))


def _read_range(name: str, given: tuple[Any, ...]) -> Size:
    try:
        low, high, step = map(operator.index, (*given, 1) if len(given) == 2 else given)
    except (TypeError, ValueError):
        raise TypeError(f"sizes[{name!r}] must be {_FORMS}, not {given!r}") from None
    if step < 1:
        raise ValueError(f"sizes[{name!r}] is {given}, but multiple_of must be at least 1")
    if low < 0 or high > _LARGEST:
        raise ValueError(f"sizes[{name!r}] is {given}, but a range must lie from 0 to 2**40")
    low, high = low + -low % step, high - high % step
    if low > high:
        raise ValueError(f"sizes[{name!r}] is {given}, which has no values")
    return Size(name, low, high, step)


def read_sizes(given: Mapping[str, Any]) -> tuple[list[Size], dict[str, list[Any]]]:
    """The sizes, and then the lists of other things, such as dtypes or flags."""
    if not isinstance(given, Mapping):
        raise TypeError(f"sizes must be a dict, not {type(given).__name__}")
    sizes = []
    options = {}
    for name, values in given.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise TypeError(f"sizes has the key {name!r}, which cannot be a keyword of inputs")
        if isinstance(values, tuple):
            sizes.append(_read_range(name, values))
        elif not isinstance(values, list):
            raise TypeError(f"sizes[{name!r}] must be {_FORMS}, not {values!r}")
        elif not values:
            raise ValueError(f"sizes[{name!r}] is an empty list")
        elif all(type(value) is int and 0 <= value <= _LARGEST for value in values):
            sizes.append(Size(name, min(values), max(values), choices=tuple(sorted(set(values)))))
        else:
            options[name] = values
    return sizes, options


def settings_of(options: Mapping[str, list[Any]]) -> tuple[list[dict[str, Any]], int]:
    """The settings to check, among which is each value of each list, and how many there are."""
    lengths = [len(values) for values in options.values()]
    total = math.prod(lengths)
    if total <= MOST_SETTINGS:
        picks = list(itertools.product(*map(range, lengths)))
    else:
        chosen = dict.fromkeys(tuple(turn % n for n in lengths) for turn in range(max(lengths)))
        # The multiples of a large prime visit every setting, in no order.
        for turn in itertools.takewhile(lambda _: len(chosen) < MOST_SETTINGS, itertools.count()):
            number = turn * 2654435761 % total
            chosen[tuple(number // math.prod(lengths[:i]) % n for i, n in enumerate(lengths))] = (
                None
            )
        picks = list(chosen)
    settings = [
        {name: values[i] for (name, values), i in zip(options.items(), pick, strict=True)}
        for pick in picks
    ]
    return settings, total
