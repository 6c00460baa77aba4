#!/usr/bin/python3
"""Measures how often `assay compare` is wrong on this machine's real timings.

It compares twenty benchmarks with themselves, and then with a copy in which some do more work. A
U test at 0.05 on one process of each, which is the usual practice, gets the same comparisons.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from scipy.stats import mannwhitneyu

PERCENTS = (3, 4, 5, 7, 10)
Verdicts = dict[str, str]


@dataclass
class Score:
    """Of one method, over all trials."""

    false_alarms: int = 0
    found: Counter[int] = field(default_factory=Counter)
    verdicts_when_equal: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    def add(self, verdicts: Verdicts, planted: dict[str, int], seconds: float) -> None:
        self.seconds.append(seconds)
        self.found.update(size for name, size in planted.items() if verdicts[name] == "regressed")
        if not planted:
            self.false_alarms += "regressed" in verdicts.values()
            self.verdicts_when_equal.update(verdicts.values())


def write_program(path: Path, workloads: Path, planted: dict[str, int]) -> Path:
    setting = " ".join(f"{name}={size}" for name, size in planted.items())
    path.write_text(
        f'#!/bin/sh\nSLOWER={shlex.quote(setting)} exec {shlex.quote(str(workloads))} "$@"\n'
    )
    path.chmod(0o755)
    return path


def ask_assay(assay: Path, old: Path, new: Path, seed: int, budget: str) -> Verdicts:
    result = old.with_name("result.json")
    result.unlink(missing_ok=True)  # A comparison that fails must not pass for the one before.
    flags = [f"--seed={seed}", f"--time={budget}", f"--json={result}"]
    subprocess.run([assay, "compare", old, new, *flags], stdout=subprocess.DEVNULL, check=False)
    return {row["name"]: row["verdict"] for row in json.loads(result.read_text())["comparisons"]}


def repetitions_of(program: Path) -> dict[str, list[float]]:
    flags = ["--benchmark_format=json", "--benchmark_repetitions=10", "--benchmark_min_time=0.01"]
    output = subprocess.run([program, *flags], capture_output=True, check=True).stdout
    times = defaultdict(list)
    for row in json.loads(output)["benchmarks"]:
        if row["run_type"] == "iteration":
            times[row["name"]].append(row["real_time"])
    return times


def ask_u_test(old: Path, new: Path) -> Verdicts:
    before, after = repetitions_of(old), repetitions_of(new)

    def verdict(name: str) -> str:
        if mannwhitneyu(before[name], after[name]).pvalue >= 0.05:
            return "unchanged"
        return "regressed" if median(after[name]) > median(before[name]) else "improved"

    return {name: verdict(name) for name in before}


def plant(names: list[str], trial: int) -> dict[str, int]:
    """Each benchmark gets each slowdown once in twenty trials."""
    step = len(names) // len(PERCENTS)
    return {names[(trial + step * i) % len(names)]: size for i, size in enumerate(PERCENTS)}


def print_table(scores: dict[str, Score], trials: int) -> None:
    def row(title: str, cells: list[str]) -> None:
        print(f"{title:34}" + "".join(f"{cell:>16}" for cell in cells))

    both = scores.values()
    row("", list(scores))
    row("alarms with no change", [f"{s.false_alarms} of {trials}" for s in both])
    for size in PERCENTS:
        row(f"{size}% slowdowns found", [f"{s.found[size]} of {trials}" for s in both])
    for verdict in ("unchanged", "inconclusive", "improved", "regressed"):
        row(f"equal benchmarks: {verdict}", [str(s.verdicts_when_equal[verdict]) for s in both])
    row("median seconds", [f"{median(s.seconds):.0f}" for s in both])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--trials", type=int, default=20, help="of each kind")
    parser.add_argument("--time", default="10m", help="the most for one comparison")
    options = parser.parse_args()
    workloads = options.build.resolve() / "assay_calibration_workloads"
    listed = subprocess.run([workloads, "--benchmark_list_tests"], capture_output=True, check=True)
    names = listed.stdout.decode().split()

    scores = {"assay compare": Score(), "U test": Score()}
    with tempfile.TemporaryDirectory() as folder:
        old = write_program(Path(folder) / "old", workloads, {})
        for number in range(2 * options.trials):
            planted = plant(names, number // 2) if number % 2 else {}
            new = write_program(Path(folder) / "new", workloads, planted)
            start = time.monotonic()
            verdicts = ask_assay(options.build.resolve() / "assay", old, new, number, options.time)
            middle = time.monotonic()
            scores["assay compare"].add(verdicts, planted, middle - start)
            scores["U test"].add(ask_u_test(old, new), planted, time.monotonic() - middle)
            slower = [f"{n}={planted.get(n, 0)}" for n, v in verdicts.items() if v == "regressed"]
            print(f"{number + 1}: {middle - start:.0f} s, slower:", *slower, file=sys.stderr)
    print_table(scores, options.trials)


if __name__ == "__main__":
    main()
