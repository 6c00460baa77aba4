import assay
import pytest
import torch

SIZES = {"rows": (1, 8), "cols": (1, 64)}


def matrix(rows, cols):
    return (torch.randn(rows, cols),)


def trained_matrix(rows, cols):
    return (torch.randn(rows, cols, requires_grad=True),)


def double(x):
    return x * 2


def check(subject, reference, inputs=matrix, sizes=SIZES, **options):
    """A short check on the host."""
    return assay.check(
        subject, reference, inputs=inputs, sizes=sizes, **{"device": "cpu", "cases": 60, **options}
    )


def failure_of(*args, **options):
    with pytest.raises(assay.Failure) as raised:
        check(*args, **options)
    return raised.value


def finding_of(*args, **options):
    (finding,) = failure_of(*args, **options).findings
    return finding
