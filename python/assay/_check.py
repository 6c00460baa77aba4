"""`check`: reads its arguments, and takes each setting through the engine."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import torch

from assay._devices import choose_devices
from assay._options import Options, check_arch
from assay._outcomes import Failure, Result, Undecided
from assay._records import new_target
from assay._request import check_setting
from assay._sizes import read_sizes, settings_of
from assay._source import name_of, read_source
from assay.simulation.installing import installed

_WORDS = {
    "device": ("sim", "cuda", "cpu", None),
    "accuracy": ("standard", "fast", "tf32"),
    "values": ("moderate", "finite", "any"),
    "nan": ("either", "ignore", "propagate"),
    "intermediates": ("half", "f32"),
    "accumulator": ("f32", "f16", "bf16"),
}


def check(
    subject: Callable[..., Any],
    reference: Callable[..., Any] | None = None,
    *,
    inputs: Callable[..., Any],
    sizes: Mapping[str, tuple[int, int] | tuple[int, int, int] | list[Any]] | None = None,
    device: Literal["sim", "cuda", "cpu"] | None = None,
    arch: str | None = None,
    accuracy: Literal["standard", "fast", "tf32"] = "fast",
    values: Literal["moderate", "finite", "any"] = "moderate",
    may_modify: Iterable[int | str] | int | str = (),
    cases: int | None = None,
    seed: int = 0,
    nan: Literal["either", "ignore", "propagate"] = "either",
    intermediates: Literal["half", "f32"] = "half",
    accumulator: Literal["f32", "f16", "bf16"] = "f32",
    max_elements: int | None = None,
    timeout: float | None = None,
) -> Result:
    """Checks a function against its PyTorch reference, at many sizes and on many kinds of values.

    Args:
        subject: Any callable that returns a tensor or a tuple of them.
        reference: A PyTorch function or module with the same arguments. With none, everything
            but wrong values is sought, and the check goes on after a finding.
        inputs: Takes the sizes as keywords, and returns the arguments. assay takes over its random
            draws. If a tensor requires a gradient, gradients are judged too.
        sizes: For each name, `(low, high)`, `(low, high, multiple_of)` or a list of any values.
        device: "sim" for Triton's kernels and those of `load` in the simulator, "cuda", or "cpu"
            for a subject that computes on the host. The default is "sim" if the subject can run
            there, and then the GPU if there is one.
        arch: The GPU that the simulator stands for, such as "sm_90". Hardware ignores it.
        accuracy: "standard" holds maths functions to 2 ULP, "fast" allows CUDA's intrinsics, and
            "tf32" also allows a matrix product to cut its f32 operands.
        values: What `randn` stands for. "moderate" is up to 100 in magnitude, "finite" is up to
            1e6, and "any" has NaN, infinities and subnormals too.
        may_modify: The arguments, by position, that the subject may overwrite though the reference
            does not. "grad" stands for the upstream gradients.
        cases: Bounds the work to this many generated cases. A pass then names what it left out.
        seed: Another seed gives other cases.
        nan: What max, min and relu must do with NaN.
        intermediates: "f32" forbids rounding to a half between steps.
        accumulator: The narrowest dtype in which sums may be kept.
        max_elements: Bounds the largest tensor of any case.
        timeout: The seconds after which a kernel on the GPU counts as hung.

    Raises:
        Failure: The subject is wrong.
        Undecided: It could not be told whether the subject is right.
    """
    __tracebackhide__ = True
    words = {
        "accuracy": accuracy,
        "nan": nan,
        "intermediates": intermediates,
        "accumulator": accumulator,
    }
    _check_words(device=device, values=values, **words)
    _check_callables(
        subject=subject, inputs=inputs, **({} if reference is None else {"reference": reference})
    )
    _check_numbers(cases, max_elements, seed, timeout, arch)
    whole, lists = read_sizes({} if sizes is None else sizes)
    _check_keywords(inputs, [*(size.name for size in whole), *lists])
    modified = _read_positions(may_modify)
    settings, total = settings_of(lists)
    unchecked = []
    if total > len(settings):
        unchecked.append(f"{total - len(settings)} of the {total} settings of its lists")
    target = new_target(name_of(subject))
    passes: list[Result] = []
    try:
        with installed(None):
            devices = choose_devices(device, read_source(subject).has_kernels)
        for own in devices:
            options = Options(
                own,
                arch,
                {**words},
                values,
                modified,
                cases,
                seed,
                max_elements,
                timeout,
                len(settings),
                unchecked,
            )
            try:
                with installed(None), torch.inference_mode(False):
                    passes += _all_passed(
                        check_setting(subject, reference, inputs, whole, setting, target, options)
                        for setting in settings
                    )
            except Undecided as reason:
                if own == devices[-1]:
                    raise
                unchecked.append(f"on {own}: {str(reason).splitlines()[0]}")
    except (Failure, Undecided) as outcome:
        # The frames within assay say nothing to the user.
        raise outcome.with_traceback(None) from None
    return _merged(passes)


def _all_passed(outcomes: Iterable[Result | Undecided]) -> list[Result]:
    """Every setting runs first, as a later one may fail."""
    results = []
    for outcome in [*outcomes]:
        if isinstance(outcome, Undecided):
            raise outcome
        results.append(outcome)
    return results


def _merged(results: list[Result]) -> Result:
    spans: dict[str, tuple[int, int]] = {}
    for name, (least, greatest) in (item for result in results for item in result.sizes.items()):
        known = spans.get(name, (least, greatest))
        spans[name] = (min(known[0], least), max(known[1], greatest))
    return Result(
        passed=sum(result.passed for result in results),
        undecided=sum(result.undecided for result in results),
        sizes=spans,
        resolution=max((r.resolution for r in results if r.resolution is not None), default=None),
        unchecked=tuple(dict.fromkeys(what for result in results for what in result.unchecked)),
        text="\n".join(result.text for result in results),
    )


def _check_words(**given: Any) -> None:
    for name, word in given.items():
        if word not in _WORDS[name]:
            choices = ", ".join(repr(choice) for choice in _WORDS[name] if choice)
            raise ValueError(f"{name} must be one of {choices}, not {word!r}")


def _check_callables(**given: Any) -> None:
    for name, function in given.items():
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {type(function).__name__}")


def _check_numbers(cases: Any, max_elements: Any, seed: Any, timeout: Any, arch: Any) -> None:
    for name, number, least in (
        ("cases", cases, 1),
        ("max_elements", max_elements, 1),
        ("seed", seed, 0),
    ):
        if number is None and name != "seed":
            continue
        if type(number) is not int:
            raise TypeError(f"{name} must be an int, not {type(number).__name__}")
        if not least <= number < 1 << 63:
            raise ValueError(f"{name} must be from {least} to 2**63 - 1, not {number}")
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    check_arch(arch)


def _check_keywords(inputs: Callable[..., Any], names: list[str]) -> None:
    try:
        inspect.signature(inputs).bind(**dict.fromkeys(names))
    except TypeError as error:
        raise TypeError(f"inputs cannot be called with the sizes {names}: {error}") from None


def _read_positions(given: Any) -> frozenset[int | str]:
    positions = (
        [given] if isinstance(given, int | str) or not isinstance(given, Iterable) else [*given]
    )
    for position in positions:
        if type(position) not in (int, str):
            raise TypeError(f'may_modify takes positions of arguments and "grad", not {position!r}')
    return frozenset(positions)
