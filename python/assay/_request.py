"""Takes one setting of a check through the engine, and reports what came of it."""

import inspect
import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay import _engine
from assay._arguments import Inputs, Signature, parameter_names, shared_state
from assay._describing import in_python_terms
from assay._devices import open_device
from assay._failures import code_for, failure_from, label_of
from assay._harness import Harness
from assay._options import Options
from assay._outcomes import Result, Undecided
from assay._progress import progress
from assay._records import case_file, history_entry
from assay._running import Runner
from assay._search import Search
from assay._sizes import Size
from assay._source import name_of, read_source
from assay._survey import Slot
from assay.simulation.card import Card
from assay.simulation.installing import installed, new_card
from assay.simulation.runner import SimulatedRunner
from assay.simulation.turns import SPECIALIZED_MULTIPLE

#: The default amount of work: the generated cases, unless they take more steps than this.
_CASES, _STEPS = 600, 2.5e7
#: The same for each of many settings.
_FEWEST_CASES = 160
#: Shrinking on a GPU may have to compile kernels and replace workers.
_SHRINK_SECONDS = {"cpu": 3.0, "cuda": 20.0, "sim": 10.0}
_MOST_STRESS_STEPS = {"cpu": 2.0**22, "cuda": 2.0**25, "sim": 0.0}
_MOST_LARGE_STEPS = {"cpu": 2.0**26, "cuda": math.inf, "sim": math.inf}
_SURVEY_SECONDS = 2.0
#: A block's size is a power of two, which a launcher mostly works out from a size.
_TRITON_EDGES = {1 << power for power in range(18)}
_LAUNCHED_NOTHING = (
    "the subject launched nothing on sim, which runs Triton's kernels and those of assay.load. "
    'With no GPU, pass device="cpu" for a subject that computes on the host'
)


@dataclass(frozen=True)
class Request:
    """What the engine reads. `typical`, `others`, `slots` and `variants` are the harness's."""

    target: str
    name: str
    source_digest: str
    numbers: set[int]
    #: Further numbers at which it may change course, and what its compiler favours multiples of.
    edges: set[int]
    favoured_multiple: int
    unchecked: list[str]
    sizes: Sequence[Size]
    typical: dict[str, int]
    others: dict[str, int]
    slots: list[Slot]
    variants: dict[str, int]
    dtype: str
    device: str
    device_description: str
    promises: dict[str, str]
    values: str
    seed: int
    cases: int
    steps: float | None
    max_elements: int | None
    most_stress_steps: float
    most_large_steps: float
    shrink_seconds: float
    timeout: float | None


def check_setting(
    subject: Callable[..., Any],
    reference: Callable[..., Any] | None,
    make_inputs: Callable[..., Any],
    sizes: Sequence[Size],
    setting: Mapping[str, Any],
    target: str,
    options: Options,
) -> Result | Undecided:
    """Raises Failure. An undecided setting is returned, as a later one may still fail."""
    card = _card_for(subject, options)
    with installed(card):
        return _check_on(card, subject, reference, make_inputs, sizes, setting, target, options)


def _check_on(
    card: Card | None,
    subject: Callable[..., Any],
    reference: Callable[..., Any] | None,
    make_inputs: Callable[..., Any],
    sizes: Sequence[Size],
    setting: Mapping[str, Any],
    target: str,
    options: Options,
) -> Result | Undecided:
    state = shared_state(subject, reference)
    inputs = Inputs(
        make_inputs, setting, parameter_names(subject if reference is None else reference), state
    )
    harness = Harness(inputs, reference, sizes)
    _check_call(subject, harness.signature, options.may_modify)
    target = " ".join([target, *(f"{name}={label_of(value)}" for name, value in setting.items())])
    file = case_file(target, options.device)
    entry = history_entry(options.seed)
    start = time.monotonic()
    goes_on = reference is None
    simulator = None
    if card:
        simulator = SimulatedRunner(subject, inputs, options.may_modify, card, sizes, goes_on)
    runner = simulator or Runner(subject, inputs, options.device, options.may_modify)
    search = Search(harness, goes_on, simulator.rota if simulator else None)
    try:
        with open_device(runner, shares_state=bool(state)) as (harness.execute, description):
            called = _survey_calls(simulator, harness, sizes) if simulator else []
            request = _request(subject, called, harness, sizes, target, description, options)

            def start_check() -> _engine.Check:
                engine = _engine.Check(request, harness)
                engine.load_case(file)
                if entry:
                    engine.load_history(entry)
                return engine

            with progress(request.name) as show:
                engine, report = search.run(start_check, show)
    except _engine.Unavailable as error:
        return Undecided(in_python_terms(str(error)))

    failure, details = None, list[str]()
    if search.found:
        functions = code_for(subject, reference)
        failure, details = failure_from(search.found, harness, setting, functions, file, options)
        try:
            engine.save(file)
        except _engine.InputError as error:
            warnings.warn(f"assay did not save the failing case: {error}", stacklevel=3)
    elif simulator and not (simulator.has_launched or search.known):
        return Undecided("\n".join([_LAUNCHED_NOTHING, *map(in_python_terms, report["doubts"])]))
    if entry:
        entry.seconds, entry.details = time.monotonic() - start, details
        engine.record(entry)
    if failure:
        raise failure
    return _outcome_of(report, search.known, simulator)


def _card_for(subject: Any, options: Options) -> Card | None:
    if options.device != "sim":
        return None
    libraries = read_source(subject).libraries
    is_implied = libraries and options.arch is None
    return new_card(libraries[0].capability if is_implied else _engine.capability_of(options.arch))


def _survey_calls(runner: SimulatedRunner, harness: Harness, sizes: Sequence[Size]) -> list[Any]:
    """The code that the subject calls on the simulator, however it holds that."""
    runner.call_near = lambda wanted: harness.call_at(
        {size.name: size.nearest(wanted[size.name]) for size in sizes}
    )
    if read_source(runner.subject).libraries:
        return []
    ran = runner.execute(harness.call_at(harness.typical), 1, _SURVEY_SECONDS)
    if not runner.called and not (ran.faults and read_source(runner.subject).uses_triton):
        causes = [ran.obstacle, *(message for _, message in ran.faults)]
        raise Undecided("\n".join([_LAUNCHED_NOTHING, *filter(None, causes)]))
    return [*runner.called.values()]


def _outcome_of(
    report: dict[str, Any], known: Mapping[str, str], simulator: SimulatedRunner | None
) -> Result | Undecided:
    excused = [f"known finding {name}: {message}" for name, message in known.items()]
    # The engine's account ends with its own list of what was not checked.
    further = simulator.unchecked() if simulator else []
    lines = [in_python_terms(report["text"]).rstrip(), *(f"    - {what}" for what in further)]
    lines += [f"  {remark}" for remark in simulator.rota.remarks()] if simulator else []
    text = "\n".join([*lines, *excused])
    if simulator and simulator.doubt:
        return Undecided(f"{simulator.doubt}\n\n{text}")
    if report["verdict"] != "pass":
        doubts = "\n".join(report["doubts"] or ["no case could be decided"])
        return Undecided(f"{in_python_terms(doubts)}\n\n{text}")
    return Result(
        passed=report["passed"],
        undecided=report["undecided"],
        sizes=report["sizes"],
        resolution=report["resolution"],
        unchecked=(*map(in_python_terms, report["unchecked"]), *further, *excused),
        text=text,
    )


def _check_call(subject: Any, signature: Signature, may_modify: frozenset[int | str]) -> None:
    function = subject.forward if isinstance(subject, torch.nn.Module) else subject
    try:
        inspect.signature(function, follow_wrapped=False).bind(*signature.args, **signature.kwargs)
    except TypeError as error:
        raise TypeError(f"the subject cannot be called with what inputs returns: {error}") from None
    except ValueError:
        # A compiled function need not have a signature.
        pass
    known = {*range(len(signature.args)), *signature.kwargs, "grad"}
    if strangers := may_modify - known:
        raise ValueError(
            f'may_modify has {next(iter(strangers))!r}, but takes only "grad" and the positions of '
            f"the {len(known) - 1} arguments, counted from 0"
        )


def _request(
    subject: Any,
    called: list[Any],
    harness: Harness,
    sizes: Sequence[Size],
    target: str,
    description: str,
    options: Options,
) -> Request:
    source = read_source(subject, called)
    cases = max(_CASES // options.settings, _FEWEST_CASES)
    is_one_case = not (harness.slots or harness.others or harness.variants)
    return Request(
        target=target,
        name=name_of(subject),
        source_digest=source.digest,
        numbers=source.numbers,
        edges=_TRITON_EDGES if source.uses_triton else set(),
        favoured_multiple=SPECIALIZED_MULTIPLE if source.uses_triton else 1,
        unchecked=[*options.unchecked, *harness.unchecked],
        sizes=sizes,
        typical=harness.typical,
        others=harness.others,
        slots=harness.slots,
        variants=harness.variants,
        dtype=harness.dtype,
        device=options.device,
        device_description=description,
        promises=options.promises,
        values=options.values,
        seed=options.seed,
        cases=1 if is_one_case else options.cases or cases,
        steps=None if options.cases else _STEPS * cases / _CASES,
        max_elements=options.max_elements,
        most_stress_steps=_MOST_STRESS_STEPS[options.device],
        most_large_steps=_MOST_LARGE_STEPS[options.device],
        shrink_seconds=_SHRINK_SECONDS[options.device],
        timeout=options.timeout,
    )
