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
from assay._building import Sources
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
from assay.simulation.runner import SimulatedRunner

#: The default amount of work: the generated cases, unless they take more steps than this.
_CASES, _STEPS = 600, 2.5e7
#: The same for each of many settings.
_FEWEST_CASES = 160
#: Shrinking on a GPU may have to compile kernels and replace workers.
_SHRINK_SECONDS = {"cpu": 3.0, "cuda": 20.0, "sim": 10.0}
_MOST_STRESS_STEPS = {"cpu": 2.0**22, "cuda": 2.0**25, "sim": 0.0}
_MOST_LARGE_STEPS = {"cpu": 2.0**26, "cuda": math.inf, "sim": math.inf}
_SURVEY_SECONDS = 2.0
_LAUNCHED_NOTHING = (
    "the subject launched nothing on sim, which runs the kernels of assay.load. With no GPU, pass "
    'device="cpu" for a subject that computes on the host'
)


@dataclass(frozen=True)
class Request:
    """What the engine reads. `typical`, `others`, `slots` and `variants` are the harness's."""

    target: str
    name: str
    source_digest: str
    numbers: set[int]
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
    runner = _runner_for(subject, reference, inputs, options)
    search = Search(harness, goes_on=reference is None)
    try:
        with open_device(runner, shares_state=bool(state)) as (harness.execute, description):
            called = _survey_calls(runner, harness, sizes)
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
    elif isinstance(runner, SimulatedRunner) and not (runner.has_launched or search.known):
        return Undecided("\n".join([_LAUNCHED_NOTHING, *map(in_python_terms, report["doubts"])]))
    if entry:
        entry.seconds, entry.details = time.monotonic() - start, details
        engine.record(entry)
    if failure:
        raise failure
    return _outcome_of(report, search.known)


def _runner_for(subject: Any, reference: Any, inputs: Inputs, options: Options) -> Runner:
    if options.device != "sim":
        return Runner(subject, inputs, options.device, options.may_modify)
    libraries = read_source(subject).libraries
    capability = (
        libraries[0].capability
        if libraries and options.arch is None
        else _engine.capability_of(options.arch)
    )
    return SimulatedRunner(subject, inputs, options.may_modify, capability, reference is None)


def _survey_calls(runner: Runner, harness: Harness, sizes: Sequence[Size]) -> list[Sources]:
    """The CUDA sources that the subject calls on the simulator, however it holds them."""
    if not isinstance(runner, SimulatedRunner):
        return []
    runner.call_near = lambda wanted: harness.call_at(
        {size.name: size.nearest(wanted[size.name]) for size in sizes}
    )
    if read_source(runner.subject).libraries:
        return []
    ran = runner.execute(harness.call_at(harness.typical), 1, _SURVEY_SECONDS)
    if not runner.called:
        causes = [ran.obstacle, *(message for _, message in ran.faults)]
        raise Undecided("\n".join([_LAUNCHED_NOTHING, *filter(None, causes)]))
    return [*runner.called.values()]


def _outcome_of(report: dict[str, Any], known: Mapping[str, str]) -> Result | Undecided:
    excused = [f"known finding {name}: {message}" for name, message in known.items()]
    text = "\n".join([in_python_terms(report["text"]).rstrip(), *excused])
    if report["verdict"] != "pass":
        doubts = "\n".join(report["doubts"] or ["no case could be decided"])
        return Undecided(f"{in_python_terms(doubts)}\n\n{text}")
    return Result(
        passed=report["passed"],
        undecided=report["undecided"],
        sizes=report["sizes"],
        resolution=report["resolution"],
        unchecked=(*map(in_python_terms, report["unchecked"]), *excused),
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
    called: list[Sources],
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
