"""Makes a `Failure` of what the engine has found."""

import inspect
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assay._describing import (
    arguments_of,
    describe_call,
    describe_variants,
    in_python_terms,
    reproducer,
)
from assay._frames import is_machinery
from assay._harness import Harness
from assay._options import Options
from assay._outcomes import Failure, Finding
from assay._source import name_of


def label_of(value: Any) -> str:
    """It must be the same in every process."""
    return name_of(value) if " at 0x" in repr(value) else repr(value)


def code_for(subject: Any, reference: Any) -> str:
    """The first arguments of a check, by the names that they most likely have."""
    words = []
    for role, function in (("subject", subject), ("reference", reference)):
        name = getattr(function, "__qualname__", "").rpartition("<locals>.")[2]
        is_own = inspect.isfunction(function) and not is_machinery(function.__code__.co_filename)
        if function is not None:
            words.append(name if is_own and name.isidentifier() and name not in words else role)
    return ", ".join(words)


def failure_from(
    all_found: list[dict[str, Any]],
    harness: Harness,
    setting: Mapping[str, Any],
    functions: str,
    file: Path,
    options: Options,
) -> tuple[Failure, list[str]]:
    """Also gives the lines about the first case, for a history."""
    files = [file, *(file.with_stem(f"{file.stem}-{i}") for i in range(1, len(all_found)))]
    described = [
        _describe(found, harness, setting, functions, own, options)
        for found, own in zip(all_found, files, strict=True)
    ]
    findings, texts, details = zip(*described, strict=True)
    return Failure("\n\n".join(texts), findings), details[0]


def _describe(
    found: dict[str, Any],
    harness: Harness,
    setting: Mapping[str, Any],
    functions: str,
    file: Path,
    options: Options,
) -> tuple[Finding, str, list[str]]:
    def listed(sizes: Mapping[str, Any]) -> str:
        return ", ".join(f"{name}={label_of(value)}" for name, value in sizes.items())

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
    if found["is_intermittent"]:
        details.append("it fails in some runs and not in others, as a race would")
    details += map(in_python_terms, found["leads"])
    finding = Finding(found["kind"], found["message"], options.device, sizes, arguments, code)
    named = [f"id {found['id']}"] if "id" in found else []
    body = textwrap.indent("\n".join([finding.message, *details, *named]), "  ")
    lines = textwrap.indent(code, "    ")
    text = f"{finding.kind} on {finding.device}\n{body}\n\nTo repeat it:\n{lines}"
    return finding, text, details
