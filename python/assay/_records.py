"""What a check is known by from run to run, and where it leaves its records."""

import hashlib
import os
import re
from collections import Counter
from pathlib import Path

from assay import _engine
from assay._frames import calling_frame

#: How many checks the running test has made, by its name and then by each subject's.
_checks_made: dict[str, Counter[str]] = {}


def new_target(subject: str) -> str:
    """The test that is running, or else the caller, and then the subject's name."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
    if not test:
        caller = calling_frame().f_code
        return f"{Path(caller.co_filename).name}::{caller.co_name} {subject}"
    if test not in _checks_made:
        _checks_made.clear()
    made = _checks_made.setdefault(test, Counter())
    made[subject] += 1
    return f"{test} {subject}" + (f" #{made[subject]}" if made[subject] > 1 else "")


def case_file(target: str, device: str) -> Path:
    stem = re.sub(r"\W+", "_", target.rpartition("::")[2], flags=re.ASCII).strip("_")[:80]
    digest = hashlib.sha256(f"{target} {device}".encode(errors="replace")).hexdigest()[:8]
    return Path(os.environ.get("ASSAY_OUT") or "assay-out") / "python" / f"{stem}-{digest}.json"


def history_entry(seed: int) -> _engine.Entry | None:
    file, commit, machine = (
        os.environ.get(f"ASSAY_{name}", "") for name in ("DB", "COMMIT", "MACHINE")
    )
    return _engine.Entry(Path(file), commit, machine, seed) if file else None
