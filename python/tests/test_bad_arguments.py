"""A mistake in the call is reported at once, and never as a finding."""

import types

import assay
import pytest
import torch
from helpers import SIZES, double, matrix


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"subject": 3}, TypeError, "subject must be a function"),
        ({"reference": torch.ones(2)}, TypeError, "reference must be a function"),
        ({"inputs": (torch.ones(2),)}, TypeError, "inputs must be a function"),
        ({"sizes": [(1, 2)]}, TypeError, "sizes must be a dict"),
        ({"sizes": {"rows": 4, "cols": [1]}}, TypeError, r"sizes\['rows'\] must be \(low, high\)"),
        ({"sizes": {"rows": (1, 1e3), "cols": [1]}}, TypeError, r"sizes\['rows'\] must be"),
        ({"sizes": {"rows": (9, 2), "cols": [1]}}, ValueError, "has no values"),
        ({"sizes": {"rows": (1, 7, 8), "cols": [1]}}, ValueError, "has no values"),
        ({"sizes": {"rows": (1, 8, 0), "cols": [1]}}, ValueError, "multiple_of"),
        ({"sizes": {"rows": (-1, 8), "cols": [1]}}, ValueError, "from 0"),
        ({"sizes": {"rows": [], "cols": [1]}}, ValueError, "empty list"),
        ({"sizes": {"rows": (1, 8)}}, TypeError, "'cols'"),
        ({"sizes": {**SIZES, "depth": [1]}}, TypeError, "'depth'"),
        ({"device": "gpu"}, ValueError, "device must be one of"),
        ({"accuracy": 1e-3}, ValueError, "accuracy must be one of"),
        ({"values": "all"}, ValueError, "values must be one of"),
        ({"arch": "hopper"}, ValueError, "sm_90"),
        ({"cases": 0}, ValueError, "cases must be from 1"),
        ({"seed": "a"}, TypeError, "seed must be an int"),
        ({"timeout": -1}, ValueError, "timeout"),
        ({"may_modify": [1]}, ValueError, "may_modify has 1"),
        ({"may_modify": [0.5]}, TypeError, "may_modify takes positions"),
        ({"subject": lambda x, y: x}, TypeError, "the subject cannot be called"),
        ({"reference": lambda x, y: x}, TypeError, "the reference fails"),
        ({"reference": lambda x: x @ x[:3]}, ValueError, "the reference fails at rows=4, cols=32"),
        ({"reference": lambda x: None}, ValueError, "returns no tensor"),
        ({"inputs": lambda rows, cols: None}, TypeError, "inputs must return a tuple"),
        ({"inputs": lambda rows, cols: 1 // 0}, ValueError, "inputs fails at .* ZeroDivisionError"),
        (
            {"inputs": lambda rows, cols: (types.SimpleNamespace(x=torch.ones(1)),)},
            TypeError,
            "SimpleNamespace",
        ),
    ],
)
def test_the_cause_is_named(given, error, words):
    usual = {
        "subject": double,
        "reference": double,
        "inputs": matrix,
        "sizes": SIZES,
        "device": "cpu",
    }
    with pytest.raises(error, match=words):
        assay.check(**{**usual, **given})


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_undecided():
    with pytest.raises(assay.Undecided, match="no GPU"):
        assay.check(double, double, inputs=matrix, sizes=SIZES, device="cuda")
