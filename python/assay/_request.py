"""Takes one setting of a check through the engine, and reports what came of it."""

import inspect
import textwrap
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from assay import _engine
from assay._arguments import Inputs, Signature, parameter_names, shared_state
from assay._describing import (
    arguments_of,
    describe_call,
    describe_variants,
    in_python_terms,
    reproducer,
)
from assay._devices import open_device
from assay._harness import Harness
from assay._outcomes import Failure, Finding, Result, Undecided
from assay._progress import progress
from assay._records import case_file, history_entry
from assay._running import Runner
from assay._sizes import Size
from assay._source import name_of, read_source
from assay._survey import Slot

#: The default amount of work: the generated cases, unless they take more steps than this.
_CASES, _STEPS = 600, 3e7
#: The same for each of many settings.
_FEWEST_CASES = 160
#: Shrinking on a GPU may have to compile kernels and replace workers.
_SHRINK_SECONDS = {"cpu": 5.0, "cuda": 20.0}
_MOST_STRESS_STEPS = {"cpu": 2.0**22, "cuda": 2.0**25}
_MOST_LARGE_STEPS = {"cpu": 2.0**26, "cuda": float("inf")}
_DEFAULTS = {"accuracy": "fast", "nan": "either", "intermediates": "half", "accumulator": "f32"}


@dataclass(frozen=True)
class Options:
    device: str
    promises: dict[str, str]
    values: str
    may_modify: frozenset[int | str]
    cases: int | None
    seed: int
    max_elements: int | None
    timeout: float | None
    settings: int
    unchecked: list[str]

    def as_code(self) -> str:
        """Those that a case which is given in full still needs."""
        given: dict[str, Any] = {
            k: word for k, word in self.promises.items() if word != _DEFAULTS[k]
        }
        given |= {"values": self.values} if self.values != "moderate" else {}
        given |= {"may_modify": sorted(self.may_modify, key=str)} if self.may_modify else {}
        given |= {"timeout": self.timeout} if self.timeout else {}
        return ", ".join(
            f"{name}={value!r}" for name, value in {"device": self.device, **given}.items()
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
    inputs = Inputs(make_inputs, setting, parameter_names(reference or subject), state)
    harness = Harness(inputs, reference, sizes)
    _check_call(subject, harness.signature, options.may_modify)
    target = " ".join([target, *(f"{name}={_label(value)}" for name, value in setting.items())])
    runner = Runner(subject, inputs, options.device, options.may_modify)
    has_own_state = (
        isinstance(subject, torch.nn.Module) and not state and bool(subject.state_dict())
    )
    unchecked = [*options.unchecked]
    if harness.holds_tensors:
        unchecked.append("other values, and any gradients, of the tensors that the reference holds")
    unchecked += ["the values of its results, as there is no reference"] * (reference is None)
    file, entry, start = (
        case_file(target, options.device),
        history_entry(options.seed),
        time.monotonic(),
    )
    try:
        with (
            open_device(runner, has_own_state) as (harness.execute, description),
            progress(name_of(subject)) as show,
        ):
            engine = _engine.Check(
                _request(subject, harness, sizes, target, description, unchecked, options), harness
            )
            engine.load_case(file)
            if entry:
                engine.load_history(entry)
            report = engine.run(show)
    except _engine.Unavailable as error:
        return Undecided(in_python_terms(str(error)))
    failure = None
    if report["failure"]:
        functions = ", ".join(
            _code_for(f, role) for f, role in ((subject, "subject"), (reference, "reference")) if f
        )
        failure, details = _describe(report["failure"], harness, setting, functions, file, options)
        try:
            engine.save(file)
        except _engine.InputError as error:
            warnings.warn(f"assay did not save the failing case: {error}", stacklevel=3)
        if entry:
            entry.details = details
    if entry:
        entry.seconds = time.monotonic() - start
        engine.record(entry)
    if failure:
        raise failure
    text = in_python_terms(report["text"]).rstrip()
    if report["verdict"] != "pass":
        return Undecided(
            in_python_terms("\n".join(report["doubts"] or ["no case could be decided"]))
            + f"\n\n{text}"
        )
    unchecked = [*map(in_python_terms, report["unchecked"])]
    return Result(
        report["passed"],
        report["undecided"],
        report["sizes"],
        report["resolution"],
        (*unchecked,),
        text,
    )


def _label(value: Any) -> str:
    """It must be the same in every process."""
    return name_of(value) if " at 0x" in repr(value) else repr(value)


def _code_for(function: Any, role: str) -> str:
    name = getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
    return name if inspect.isfunction(function) and name.isidentifier() else role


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
    harness: Harness,
    sizes: Sequence[Size],
    target: str,
    description: str,
    unchecked: list[str],
    options: Options,
) -> Request:
    source = read_source(subject)
    cases = max(_CASES // options.settings, _FEWEST_CASES)
    is_one_case = not (harness.slots or harness.others or harness.variants)
    return Request(
        target=target,
        name=name_of(subject),
        source_digest=source.digest,
        numbers=source.numbers,
        unchecked=unchecked
        + ["any values but those given, as inputs draws none"] * (not harness.slots),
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


def _describe(
    found: dict[str, Any],
    harness: Harness,
    setting: Mapping[str, Any],
    functions: str,
    file: Path,
    options: Options,
) -> tuple[Failure, list[str]]:
    """Also gives the lines about the case, for a history."""

    def listed(sizes: Mapping[str, Any]) -> str:
        return ", ".join(f"{name}={_label(value)}" for name, value in sizes.items())

    sizes = {name: found["sizes"][name] for name in harness.typical} | dict(setting)
    details = [f"at {listed(sizes)}"] if sizes else []
    arguments = None
    if found["is_sampled"]:
        pinned = {name: [value] for name, value in sizes.items()}
        code = f"assay.check({functions}, inputs=inputs, sizes={pinned}, {options.as_code()})"
    else:
        call = harness.pose(found["sizes"], found["variants"], found["draws"]).call
        details += describe_call(call)
        arguments = arguments_of(call)
        code = reproducer(call, functions, options.as_code(), file.with_suffix(".pt"))
    details += describe_variants(found["variants"])
    if found["was_saved"]:
        details.append("this is the case that failed before")
    elif found["found_at"] != found["sizes"]:
        details.append(
            f"shrunk from {listed({name: found['found_at'][name] for name in harness.typical})}"
        )
    details += ["it fails in some runs and not in others, as a race would"] * found[
        "is_intermittent"
    ]
    details += map(in_python_terms, found["leads"])
    finding = Finding(found["kind"], found["message"], options.device, sizes, arguments, code)
    body = textwrap.indent("\n".join([finding.message, *details]), "  ")
    lines = textwrap.indent(code, "    ")
    text = f"{finding.kind} on {finding.device}\n{body}\n\nTo repeat it:\n{lines}"
    return Failure(text, (finding,)), details
