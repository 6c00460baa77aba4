"""What a check is known by from run to run, and where it leaves its records."""

import hashlib
import os
import re
import sys
from collections import Counter
from pathlib import Path

from assay import _engine
from assay._frames import is_machinery

_checks_made: Counter[str] = Counter()
_test_of_checks = ""


def new_target(subject: str) -> str:
    """The test that is running, or else the caller, and then the subject's name."""
    global _test_of_checks
    frame = sys._getframe()
    while frame.f_back and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    caller = f"{Path(frame.f_code.co_filename).name}::{frame.f_code.co_name}"
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or caller
    if test != _test_of_checks:
        _checks_made.clear()
        _test_of_checks = test
    _checks_made[subject] += 1
    return f"{test} {subject}" + (f" #{_checks_made[subject]}" if _checks_made[subject] > 1 else "")


def case_file(target: str, device: str) -> Path:
    stem = re.sub(r"\W+", "_", target.rpartition("::")[2], flags=re.ASCII).strip("_")[:80]
    digest = hashlib.sha256(f"{target} {device}".encode(errors="replace")).hexdigest()[:8]
    return Path(os.environ.get("ASSAY_OUT") or "assay-out") / "python" / f"{stem}-{digest}.json"


def history_entry(seed: int) -> _engine.Entry | None:
    file, commit, machine = (os.environ.get(f"ASSAY_{name}", "") for name in ("DB", "COMMIT", "MACHINE"))
    return _engine.Entry(Path(file), commit, machine, seed) if file else None
