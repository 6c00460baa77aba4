"""Runs a check to its first finding or, if there is no reference, on to each place that has one."""

import os
from collections.abc import Callable
from typing import Any

from assay import _engine
from assay._harness import Harness
from assay.simulation.turns import Rota

#: Each further finding takes a check of its own.
_MOST_FINDINGS = 12

Report = dict[str, Any]


class Search:
    def __init__(self, harness: Harness, goes_on: bool, rota: Rota | None) -> None:
        self._harness = harness
        self._rota = rota
        self._goes_on = goes_on
        #: Each failure, as the engine has reported it.
        self.found: list[Report] = []
        #: By id, the message of each finding that the list of known ones has excused.
        self.known: dict[str, str] = {}

    def run(
        self, start_check: Callable[[], _engine.Check], show: Callable[[str, int], None]
    ) -> tuple[_engine.Check, Report]:
        """Gives the first check, and its report."""
        engine = start_check()
        usual = self._harness.is_excused
        if self._goes_on:
            listed = _engine.KnownFindings(os.environ.get("ASSAY_KNOWN", ""))
            self._harness.is_excused = lambda *fault: self._is_excused(engine, listed, *fault)
        try:
            return engine, self._run_all(engine, start_check, show)
        finally:
            # The garbage collector cannot see a cycle that passes through the engine.
            self._harness.is_excused = usual

    def _run_all(
        self,
        engine: _engine.Check,
        start_check: Callable[[], _engine.Check],
        show: Callable[[str, int], None],
    ) -> Report:
        first = report = self._run_one(engine, show)
        while failure := report["failure"]:
            self.found.append(failure)
            if not self._goes_on:
                break
            failure["id"] = _engine.id_of_place(failure["kind"], failure["message"])
            # To wait for every case that hangs would take too long.
            if failure["kind"] == "timeout" or len(self.found) == _MOST_FINDINGS:
                break
            report = self._run_one(start_check(), show)
        return first

    def _run_one(self, engine: _engine.Check, show: Callable[[str, int], None]) -> Report:
        rota = self._rota
        report = engine.run(show, rota.pin if rota else lambda _: None)
        if rota and rota.pinned:
            if str(rota.pinned) and (failure := report["failure"]):
                failure["message"] = rota.pinned.added_to(failure["message"])
            rota.pinned = None
        return report

    def _is_excused(
        self, engine: _engine.Check, listed: _engine.KnownFindings, kind: str, message: str
    ) -> bool:
        name = _engine.id_of_place(kind, message)
        if kind != "timeout" and engine.is_known(listed, kind, message):
            self.known.setdefault(name, message)
        return name in self.known or any(name == found["id"] for found in self.found)
