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
#: Its times for such a config.
_NEVER = [math.inf] * 3

#: An autotuner, and the count of its earlier calls in the run.
Call = tuple[Any, int]
Launch = Callable[[], Any]


def run(turn: Turn, tuner: Any, usual: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """`usual` is Triton's own `run`."""
    if len(tuner.configs) < 2:
        return usual(tuner, *args, **kwargs)
    configs = _choices(turn, tuner, args, kwargs)
    call = (tuner, turn.calls[tuner])
    turn.calls[tuner] += 1
    earlier = turn.chosen.get(call)
    first = configs.index(earlier) if earlier is not None and earlier in configs else turn.number
    with attributes(turn, running=(tuner, None), may_compile=True):
        run_one = _tune if turn.timed else _take_turn
        return run_one(turn, call, configs, first, lambda: usual(tuner, *args, **kwargs))


def _choices(turn: Turn, tuner: Any, args: Any, kwargs: Any) -> list[Any]:
    """A call takes what its key has in the cache, even if its own arguments would prune that."""
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = dict.fromkeys(tuner.prune_configs(kwargs))
    if tuner.early_config_prune is None:
        return [*configs]
    named = {k: v for k, v in (tuner.nargs | kwargs).items() if k in tuner.arg_names}
    dtypes = [x.dtype for x in named.values() if hasattr(x, "dtype")]
    cached = turn.cached.setdefault((tuner, *map(named.get, tuner.keys), *dtypes), {})
    cached.update(configs)
    return [*(configs | cached)]


def _take_turn(turn: Turn, call: Call, configs: list[Any], first: int, launch: Launch) -> Any:
    tuner, count = call[0], len(configs)
    # The second time round, no compile is spared.
    for number in range(first, first + 2 * count):
        config = configs[number % count]
        turn.may_compile = turn.number == 0 or number >= first + count
        if turn.rota and turn.rota.is_free(tuner, config):
            turn.may_compile = True
        turn.running, turn.chosen[call] = (tuner, config), config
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


def _tune(turn: Turn, call: Call, configs: list[Any], first: int, launch: Launch) -> Any:
    """From `first` on, the first config that fits seems the fastest."""
    tuner, runs = call[0], 0
    usual_bench = tuner._bench
    in_order = configs[first % len(configs) :] + configs[: first % len(configs)]

    def bench(*args: Any, config: Any, **kwargs: Any) -> Any:
        with attributes(turn, running=(tuner, config), may_compile=runs == 0):
            try:
                return usual_bench(*args, config=config, **kwargs) if runs < turn.timed else _NEVER
            except TooManyCompiles:
                return _NEVER

    def time(run_kernel: Callable[[], None], quantiles: Any) -> list[float]:
        nonlocal runs
        run_kernel()
        runs += 1
        return [runs] * 3

    with attributes(
        tuner,
        cache=turn.caches.setdefault(tuner, {}),
        cache_results=False,
        prune_configs=lambda _: in_order,
        do_bench=time,
        _bench=bench,
    ):
        result = launch()
    turn.chosen[call] = tuner.best_config
    return result
