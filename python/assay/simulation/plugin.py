"""`pytest --assay`: runs each test of an existing suite with the simulator as its GPU."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from assay import _engine
from assay._outcomes import Undecided
from assay.simulation.block import DEFAULT_STEPS, SKIPPED_COMPILE, Block
from assay.simulation.installing import installed, new_card
from assay.simulation.turns import Turn

_OWN_FAILURE = (
    "The simulator found no fault. PyTorch's own ops ran on the CPU, with other random numbers "
    "than a GPU's, which a tight tolerance may show."
)


@dataclass
class Tally:
    launches: int = 0
    kernels: set[str] = field(default_factory=set)
    #: The tests that passed, by whether they launched anything, and those that met a fault.
    checked: int = 0
    idle: int = 0
    faulty: int = 0
    compiled: int = 0
    #: Why, by test.
    undecided: dict[str, str] = field(default_factory=dict)


def _count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number} {noun}{'' if number == 1 else plural}"


class Plugin:
    def __init__(self, config: pytest.Config, options: Any) -> None:
        self._steps = DEFAULT_STEPS if options.assay_steps is None else options.assay_steps
        self._is_strict = options.assay_strict
        if not 0 < self._steps < 1 << 60:
            raise pytest.UsageError(f"--assay-steps must be above 0, not {self._steps}")
        try:
            self._card = new_card(_engine.capability_of(options.assay_arch))
        except ValueError as error:
            raise pytest.UsageError(f"--assay-arch: {error}") from None
        self._tally = Tally()
        # This block serves the imports. Each run of a test has one of its own.
        stack = ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(installed(self._card))
        self._block = Block(self._card, self._steps, Turn(tunes="all"))
        stack.enter_context(self._block.opened())

    def pytest_report_header(self) -> str:
        card = self._card.architecture
        return f"assay: the GPU is the simulator, for sm_{card.capability} as on the {card.card}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """A test runs once for each config of its autotuners, until it fails."""
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        turn, launches, kernels = Turn(tunes="one"), 0, set[str]()
        while True:
            with installed(self._card):
                block = self._block = Block(self._card, self._steps, turn)
                with block.opened():
                    reports = runtestprotocol(item, log=False, nextitem=nextitem)
            launches += block.simulation.launches
            kernels |= block.simulation.kernels
            if turn.following is None or not all(report.passed for report in reports):
                break
            turn = Turn(turn.following)
        # Plain attributes of a report reach the controller of pytest-xdist.
        vars(reports[-1])["assay"] = {
            "launches": launches,
            "kernels": sorted(kernels),
            "has_passed": all(report.passed for report in reports),
            "has_fault": block.ending is not None and not isinstance(block.ending, Undecided),
            "has_skipped_compile": block.has_skipped_compile,
            "obstacle": str(block.ending) if isinstance(block.ending, Undecided) else "",
        }
        remarks = [f"It ran {turn}."] if str(turn) else []
        if block.ending is None and launches:
            remarks.append(_OWN_FAILURE)
        elif block.ending and not any(
            report.failed and "assay.Failure" in report.longreprtext for report in reports
        ):
            remarks.append(f"Before that: {block.ending}")
        for report in reports:
            if report.failed and remarks and hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("assay", " ".join(remarks))  # type: ignore[union-attr]
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
        except pytest.skip.Exception:
            # The test may have caught a fault, and taken it for a reason to skip.
            if self._block.ending is None:
                raise
        self._block.conclude()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(self._block.ending, Undecided) and call.excinfo is not None:
            vars(report).pop("wasxfail", None)
            report.outcome = "skipped"
            line = (item.location[1] or 0) + 1
            report.longrepr = (str(item.path), line, f"undecided: {self._block.ending}")
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (facts := getattr(report, "assay", None)):
            return
        tally = self._tally
        tally.launches += facts["launches"]
        tally.kernels.update(facts["kernels"])
        tally.faulty += facts["has_fault"]
        tally.compiled += facts["has_skipped_compile"]
        if facts["obstacle"]:
            tally.undecided[report.nodeid] = facts["obstacle"]
        elif facts["has_passed"]:
            tally.checked += facts["launches"] > 0
            tally.idle += facts["launches"] == 0

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        tally = self._tally
        is_short = tally.undecided and (self._is_strict or not tally.checked)
        if is_short and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        tally, write = self._tally, terminalreporter.write_line
        terminalreporter.section("assay")
        kernels = f" of {_count(len(tally.kernels), 'Triton kernel')}" if tally.kernels else ""
        write(
            f"{_count(tally.launches, 'launch', 'es')}{kernels} checked on "
            f"sm_{self._card.architecture.capability}."
        )
        write(
            f"{_count(tally.checked, 'test')} passed with launches checked, {tally.idle} passed "
            f"and launched nothing, and {tally.faulty} met a fault."
        )
        if tally.compiled:
            write(f"Not checked, in {_count(tally.compiled, 'test')}: {SKIPPED_COMPILE}.")
        if tally.undecided:
            write(f"{_count(len(tally.undecided), 'test')} could not be checked:", yellow=True)
        for test, reason in sorted(tally.undecided.items()):
            write(f"  {test}: {reason}")
