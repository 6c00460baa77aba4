"""What a failure says, and what it leaves behind."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import assay
import pytest
import torch
from assay._records import new_target
from helpers import SIZES, check, double, failure_of, finding_of, matrix

COMMAND = Path(assay.__file__).parent / "bin" / "assay"
SCRIPT = """
import sys, time, torch, assay

pauses = [{pause}] * 100

def subject(x):
    time.sleep(pauses.pop() if pauses else 0)
    return x * (2 if x.shape[0] < {limit} else 3)

def test_double():
    assay.check(subject, lambda x: x * 2, inputs=lambda n: torch.randn(n), sizes={{"n": (1, 9)}},
                device="cpu", cases=40)
"""


def ragged(x):
    return x * (2 if x.shape[1] % 4 == 0 else 2.001)


def test_a_failure_gives_the_smallest_case_its_error_and_its_condition():
    failure = failure_of(ragged, double)
    assert isinstance(failure, AssertionError)
    for words in (
        "mismatch on cpu",
        "expected 2, got 2.001",
        "x: float32[1, 1] = [[1.0]]",
        "only when cols % 4 != 0",
    ):
        assert words in str(failure).replace("expected 2 ± 1.19e-07", "expected 2")


@pytest.mark.parametrize(
    "inputs",
    [
        matrix,
        lambda rows, cols: torch.randn(rows, cols + 3, requires_grad=True).half()[:, 3:],
        lambda rows, cols: torch.randn(rows + 40, cols).exp().cumsum(0),
    ],
)
def test_the_lines_to_paste_repeat_the_failure(inputs):
    def subject(x):
        return x * (2 if x.shape[1] % 4 == 0 else 2.1)

    finding = finding_of(subject, double, inputs)
    names = {"torch": torch, "assay": assay, "double": double}
    with pytest.raises(assay.Failure):
        exec(finding.reproducer, {**names, "subject": subject})
    exec(finding.reproducer, {**names, "subject": double})


def in_test(monkeypatch, name):
    """Makes the next check count as the first of that test."""
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "another (call)")
    new_target("none")
    monkeypatch.setenv("PYTEST_CURRENT_TEST", f"{name} (call)")


def test_a_saved_failure_is_tried_first(monkeypatch):
    shapes = []

    def subject(x):
        shapes.append(tuple(x.shape))
        return x * (3 if x.shape[1] > 40 else 2)

    in_test(monkeypatch, "saved")
    finding_of(subject, double)
    shapes.clear()
    in_test(monkeypatch, "saved")
    assert "the case that failed before" in str(failure_of(subject, double))
    assert set(shapes) == {(1, 41)}
    in_test(monkeypatch, "saved")
    assert check(subject, double, sizes={**SIZES, "cols": (1, 40)}).passed > 0


def test_a_damaged_or_unwritable_store_costs_no_verdict(monkeypatch):
    in_test(monkeypatch, "damaged")
    finding_of(ragged, double)
    (file,) = Path("assay-out/python").glob("*.json")
    file.write_text(file.read_text()[:50])
    in_test(monkeypatch, "damaged")
    assert finding_of(ragged, double).kind == "mismatch"
    monkeypatch.setenv("ASSAY_OUT", str(file))
    with pytest.warns(UserWarning, match="did not save"):
        assert finding_of(ragged, double).kind == "mismatch"


def test_the_report_follows_a_finding_until_it_is_fixed(monkeypatch):
    monkeypatch.setenv("ASSAY_DB", "night.db")

    def report_after(factor, commit):
        monkeypatch.setenv("ASSAY_COMMIT", commit)
        monkeypatch.setenv("ASSAY_OUT", commit)
        in_test(monkeypatch, "test_kernels.py::test_double")
        try:
            check(lambda x: x * factor, double)
        finally:
            subprocess.run(
                [COMMAND, "report", "--db", "night.db", "--json", "night.json"], check=False
            )

    with pytest.raises(assay.Failure):
        report_after(3, "monday")
    (finding,) = json.loads(Path("night.json").read_text())["findings"]
    assert (finding["kind"], finding["backend"], finding["status"]) == ("mismatch", "cpu", "new")
    assert "test_kernels.py::test_double" in finding["target"]
    assert "test_double" in Path("assay-out/report.html").read_text()
    report_after(2, "tuesday")
    assert json.loads(Path("night.json").read_text())["findings"] == []
    assert "fixed since" in Path("assay-out/report.txt").read_text()


def test_pytest_shows_the_failure_without_the_frames_of_assay():
    Path("test_it.py").write_text(SCRIPT.format(pause=0, limit=5))
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "test_it.py"], capture_output=True, text=True, check=False
    )
    assert "E         at n=5" in run.stdout
    assert "_check.py" not in run.stdout


def test_a_long_check_shows_its_progress_on_a_terminal():
    Path("slow.py").write_text(SCRIPT.format(pause=0.03, limit=10) + "test_double()")
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "slow.py"], stderr=theirs, check=True)
    os.close(theirs)
    assert b"assay: subject: " in os.read(ours, 1 << 16)


def test_the_package_brings_the_command():
    start = [sys.executable, "-c", "import assay_command; assay_command.main()"]
    run = subprocess.run(
        [*start, "check", "relu", "--cases", "2", "--dtype", "f32", "--backend", "sim"], check=False
    )
    assert run.returncode == 0
