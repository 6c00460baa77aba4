#!/usr/bin/python3
"""Measures `assay report` on made-up histories of growing length, with 500 benchmarks a run."""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

BENCHMARKS = 500


def write_run(file: Path, day: int) -> None:
    """With 2% noise and spikes. One benchmark in ten slows by 5% at some time in the first year."""
    rows = []
    for i in range(BENCHMARKS):
        step = 1.05 if i % 10 == 0 and day > 20 + i * 0.6 else 1
        spike = 1.5 if random.random() < 0.03 else 1
        level = 1000 * (i + 1) * step * spike * random.gauss(1, 0.02)
        for _ in range(5):
            rows.append({"name": f"kernel/{i}", "real_time": level * random.gauss(1, 0.002)})
    date = datetime(2020, 1, 1) + timedelta(days=day)
    file.write_text(json.dumps({"context": {"date": date.isoformat()}, "benchmarks": rows}))


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{command[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assay", type=Path, default=Path("build/assay"))
    parser.add_argument("--runs", type=int, nargs="+", default=[365, 730, 1460])
    parser.add_argument("--keep", type=Path, help="a folder for the first history's page")
    options = parser.parse_args()
    random.seed(1)
    print("runs  seconds  peak MB  history MB  page MB")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        for day in range(max(options.runs)):
            write_run(out / "run.json", day)
            label = f"--commit=day-{day}"
            measure([options.assay, "import", out / "run.json", label, f"--out={out}"])
            if day + 1 not in options.runs:
                continue
            seconds, peak = measure([options.assay, "report", f"--out={out}"])
            history, page = ((out / f).stat().st_size / 1e6 for f in ("history.db", "report.html"))
            print(f"{day + 1:4} {seconds:8.2f} {peak:8.0f} {history:11.1f} {page:8.1f}")
            if options.keep and day + 1 == min(options.runs):
                (options.keep / "report.html").write_bytes((out / "report.html").read_bytes())


if __name__ == "__main__":
    main()
