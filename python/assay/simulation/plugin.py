"""`pytest --assay`: runs each test of an existing suite with the simulator as its GPU."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import pytest
import torch
from _pytest.runner import runtestprotocol
from torch.utils._pytree import tree_leaves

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
    faulty: list[str] = field(default_factory=list)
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
        # This block serves the first imports. Each module and each run of a test has its own.
        stack = ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(installed(self._card))
        self._outer = self._block = Block(self._card, self._steps, Turn(timed=math.inf))
        stack.enter_context(self._outer.opened())
        #: pytest raises the error of a shared fixture again for each test that needs it.
        self._obstacles: list[BaseException] = []
        self._is_reported = self._has_tuned_in_setup = False

    @contextmanager
    def _new_block(self, turn: Turn) -> Iterator[Block]:
        with installed(self._card):
            self._block, self._is_reported = Block(self._card, self._steps, turn), False
            with self._block.opened(heir=self._outer):
                yield self._block

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self,
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        with self._new_block(Turn(timed=math.inf)):
            return (yield)

    def pytest_report_header(self) -> str:
        card = self._card.architecture
        return f"assay: the GPU is the simulator, for sm_{card.capability} as on the {card.card}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """A test runs once for each config of its autotuners, until it fails."""
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        parameters = tree_leaves(getattr(getattr(item, "callspec", None), "params", {}))
        saved = [(x, x.detach().clone()) for x in parameters if isinstance(x, torch.Tensor)]
        turn, launches, kernels = Turn(), 0, set[str]()
        while True:
            with self._new_block(turn) as block:
                reports = runtestprotocol(item, log=False, nextitem=nextitem)
            launches += block.simulation.launches
            kernels |= block.simulation.kernels
            if turn.timed or not turn.chosen or not all(report.passed for report in reports):
                break
            # The last run is as a first call on a GPU is, and its last config wins.
            turn = Turn(turn.following) if turn.following else Turn(-1, timed=math.inf)
            if self._has_tuned_in_setup:
                item.session._setupstate.teardown_exact(None)
            for x, before in saved:
                x.grad = None
                x.detach().copy_(before)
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
        for report in reports:
            if report.failed and remarks and hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("assay", " ".join(remarks))  # type: ignore[union-attr]
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        self._has_tuned_in_setup = bool(self._block.turn.chosen)
        yield
        self._block.conclude()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """What ends a block decides its test, even if the test has caught that."""
        report = yield
        block, error = self._block, call.excinfo.value if call.excinfo else None
        if any(error is own for own in self._obstacles):
            block.ending = block.ending or cast(Undecided, error)
        elif error:
            block.note_error(error)
        is_early = call.when == "setup" and report.passed
        if block.ending is None or self._is_reported or is_early:
            return report
        self._is_reported = True
        if isinstance(block.ending, Undecided):
            self._obstacles.append(error or block.ending)
            vars(report).pop("wasxfail", None)
            report.outcome = "skipped"
            line = (item.location[1] or 0) + 1
            report.longrepr = (str(item.path), line, f"undecided: {block.ending}")
        elif error is not block.ending and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", f"assay.Failure: {block.ending}"
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (facts := getattr(report, "assay", None)):
            return
        tally = self._tally
        tally.launches += facts["launches"]
        tally.kernels.update(facts["kernels"])
        tally.faulty += [report.nodeid] * facts["has_fault"]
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
            f"and launched nothing, and {len(tally.faulty)} met a fault."
        )
        for test in sorted(tally.faulty):
            write(f"  {test}")
        if tally.compiled:
            write(f"Not checked, in {_count(tally.compiled, 'test')}: {SKIPPED_COMPILE}.")
        if tally.undecided:
            write(f"{_count(len(tally.undecided), 'test')} could not be checked:", yellow=True)
        for test, reason in sorted(tally.undecided.items()):
            write(f"  {test}: {reason}")
