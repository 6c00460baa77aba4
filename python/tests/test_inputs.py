"""What the subject is given, once assay has taken over the draws."""

import random

import pytest
import torch
from helpers import check, double, finding_of


def arguments_seen(inputs, sizes=None, **options):
    seen = []

    def subject(*arguments):
        seen.append([x.clone() if isinstance(x, torch.Tensor) else x for x in arguments])
        return arguments[0] + 1

    check(
        subject,
        lambda *arguments: arguments[0] + 1,
        inputs,
        sizes or {"n": (1, 64)},
        **{"cases": 300, **options},
    )
    return list(zip(*seen, strict=True))


def test_randn_stands_for_moderate_values_of_many_kinds():
    (rows,) = arguments_seen(lambda n: torch.randn(n), {"n": (8, 64)})
    values = torch.cat(rows)
    assert 90 < values.abs().max() <= 100
    assert any(0 < row.abs().max() < 0.01 for row in rows)
    assert any(row.min() == row.max() for row in rows)
    assert any(row.mean().abs() > 100 * row.std() > 0 for row in rows)
    assert (values == 0).any()


def test_special_values_come_only_when_asked_for():
    finite = torch.cat(arguments_seen(lambda n: torch.randn(n), values="finite")[0])
    assert 100 < finite.abs().max() <= 1e6
    assert torch.cat(arguments_seen(lambda n: torch.randn(n), values="any")[0]).isnan().any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rand_and_randint_keep_to_their_ranges_and_reach_the_ends(dtype):
    fractions, integers, lengths = arguments_seen(
        lambda n: (torch.rand(n, dtype=dtype), torch.randint(-3, n, (n,)), n)
    )
    assert torch.cat(fractions).min() == 0 and 0.99 < torch.cat(fractions).max() < 1
    assert torch.cat(integers).min() == -3
    assert max(int(x.max()) - n for x, n in zip(integers, lengths, strict=True)) == -1


def test_draws_in_place_are_taken_over_too():
    normal, uniform = arguments_seen(
        lambda n: (torch.empty(n).normal_(std=2), torch.empty(n).uniform_(3, 5))
    )
    assert torch.cat(normal).abs().max() > 100
    assert torch.cat(uniform).min() == 3 and torch.cat(uniform).max() <= 5


def test_other_randomness_varies_and_is_left_as_it_was():
    states = random.getstate(), torch.get_rng_state()
    _, orders, words = arguments_seen(
        lambda n: (torch.randn(n), torch.randperm(5), random.choice("ab")), cases=80
    )
    assert len({(*order.tolist(),) for order in orders}) > 10
    assert set(words) == {"a", "b"}
    assert random.getstate() == states[0] and torch.equal(torch.get_rng_state(), states[1])


def test_sizes_keep_to_their_multiples_and_are_spread_over_a_high_range():
    lengths = {len(x) for x in arguments_seen(lambda n: torch.randn(n), {"n": (1001, 3000, 8)})[0]}
    assert all(n % 8 == 0 and 1008 <= n <= 3000 for n in lengths)
    assert len(lengths) > 15


def test_views_keep_their_strides_and_their_shared_storage():
    def inputs(rows, cols):
        return torch.randn(2 * cols, rows, device="cuda").T.chunk(2, 1)

    def subject(a, b):
        assert a.stride(0) == 1 or len(a) == 1
        assert b.data_ptr() - a.data_ptr() == a.nbytes
        return a + b

    assert check(subject, torch.add, inputs).passed > 0


def test_arguments_may_be_nested_or_named():
    def reference(*, parts, options):
        return sum(parts) * options["scale"]

    def inputs(rows, cols):
        return {"parts": [torch.randn(cols) for _ in range(rows)], "options": {"scale": 3}}

    assert check(reference, reference, inputs).passed > 0
    finding = finding_of(lambda parts, options: sum(parts[:2]) * 3, reference, inputs)
    assert finding.sizes == {"rows": 3, "cols": 1}


def test_shrinking_keeps_what_inputs_makes_true():
    def inputs(n):
        return (torch.randn(n).abs() + 1).sort().values, torch.randint(2, 9, (n,))

    def subject(x, counts):
        assert x.min() >= 1 and (x.diff() >= 0).all() and counts.min() >= 2
        return x * counts if len(x) < 3 else x

    finding = finding_of(subject, torch.mul, inputs, {"n": (1, 64)})
    assert finding.kind == "mismatch"
    assert finding.arguments[0].tolist() == [1, 1, 1]


def test_the_same_seed_gives_the_same_cases():
    def cases(seed):
        return torch.cat(arguments_seen(lambda n: torch.randn(n), cases=12, seed=seed)[0][:36])

    assert torch.equal(cases(1), cases(1))
    assert not torch.equal(cases(1), cases(2))


def test_empty_tensors_are_tried_where_a_range_has_them():
    options = {"sizes": {"rows": (0, 4), "cols": (0, 4)}, "cases": None}
    finding = finding_of(lambda x: x * 2 + 0 * x[0], double, **options)
    assert (finding.kind, finding.sizes["rows"]) == ("crash", 0)
    assert check(double, double, **options).sizes["cols"] == (0, 4)
