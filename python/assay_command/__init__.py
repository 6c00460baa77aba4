"""Starts the command. This is apart from the module, whose import of PyTorch takes seconds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parents[1] / "assay" / "bin" / "assay"
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
