"""Runs one of Triton's autotuners with the config whose turn it is, and leaves its cache alone."""

import math
from collections.abc import Callable
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from assay.simulation.card import attributes
from assay.simulation.turns import TooManyCompiles, Turn

#: Triton passes over a config that raises one of these.
_UNFIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)


def run(turn: Turn, tuner: Any, usual: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """`usual` is Triton's own `run`."""
    if len(tuner.configs) < 2:
        return usual(tuner, *args, **kwargs)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = [*tuner.prune_configs(kwargs)]
    with attributes(turn, running=(tuner, None), may_compile=True):
        if turn.tunes != "nothing":
            return _tune(turn, tuner, configs, lambda: usual(tuner, *args, **kwargs))
        return _take_turn(turn, tuner, configs, lambda: usual(tuner, *args, **kwargs))


def _take_turn(turn: Turn, tuner: Any, configs: list[Any], launch: Callable[[], Any]) -> Any:
    count = len(configs)
    is_repeated = tuner in turn.chosen and turn.chosen[tuner] in configs
    first = configs.index(turn.chosen[tuner]) if is_repeated else turn.number
    # The second time round, no compile is spared.
    for number in range(first, first + 2 * count):
        config = configs[number % count]
        turn.may_compile = turn.number == 0 or number >= first + count
        if turn.rota and turn.rota.is_free(tuner, config):
            turn.may_compile = True
        turn.running, turn.chosen[tuner] = (tuner, config), config
        try:
            with attributes(tuner, configs=[config]):
                result = launch()
        except TooManyCompiles:
            continue
        except _UNFIT:
            if turn.rota:
                turn.rota.unfit[tuner].add(config)
            if number == first + 2 * count - 1:
                raise
            continue
        turn.note_choice(tuner, config, number, count)
        return result
    raise AssertionError("the last config raises if it does not fit")


def _tune(turn: Turn, tuner: Any, configs: list[Any], launch: Callable[[], Any]) -> Any:
    """The first config that fits seems the fastest."""
    usual_bench = tuner._bench
    runs = 0

    def bench(*args: Any, config: Any, **kwargs: Any) -> Any:
        with attributes(turn, running=(tuner, config)):
            return usual_bench(*args, config=config, **kwargs)

    def time(call: Callable[[], None], quantiles: Any) -> list[float]:
        nonlocal runs
        if runs and turn.tunes == "one":
            return [math.inf] * 3
        call()
        runs += 1
        return [runs] * 3

    cache = turn.caches.setdefault(tuner, {})
    with attributes(tuner, cache=cache, cache_results=False, do_bench=time, _bench=bench):
        result = launch()
    best = tuner.best_config
    turn.note_choice(tuner, best, configs.index(best) if best in configs else 0, len(configs))
    return result
