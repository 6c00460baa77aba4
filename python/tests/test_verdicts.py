"""Right functions pass and wrong ones fail, whatever form the call has."""

import copy
import ctypes

import assay
import pytest
import torch
import torch.nn.functional as F
from helpers import SIZES, check, double, finding_of, matrix, trained_matrix


def softmax(x):
    return x.softmax(-1)


def test_a_pass_says_what_ran():
    result = assay.check(
        lambda x: x.log_softmax(-1).exp(), softmax, inputs=matrix, sizes=SIZES, device="cpu"
    )
    assert result.sizes == SIZES
    assert result.passed > 10 * result.undecided
    assert result.resolution < 1e-4
    assert "cols from 1 to 64" in str(result)


def test_a_softmax_with_no_shift_fails_on_moderate_values():
    assert (
        finding_of(lambda x: x.exp() / x.exp().sum(-1, keepdim=True), softmax, cases=None).kind
        == "mismatch"
    )


def test_one_term_too_few_is_found_in_a_long_row():
    def normalized(x, correction):
        return (x - x.mean(-1, keepdim=True)) / (
            x.var(-1, correction=correction, keepdim=True) + 1e-5
        ).sqrt()

    sizes = {"rows": (1, 4), "cols": (4096, 8192)}
    finding = finding_of(
        lambda x: normalized(x, 1), lambda x: F.layer_norm(x, x.shape[1:]), sizes=sizes, cases=None
    )
    assert "rounding noise" in finding.message


@pytest.mark.parametrize("quantizes", [False, True])
def test_a_long_sum_of_fp8_is_decided_and_may_drop_no_tile(quantizes):
    def factors(m, k):
        drawn = torch.randn(m, k), torch.randn(2, k) * 0.3
        return drawn if quantizes else tuple(x.to(torch.float8_e4m3fn) for x in drawn)

    def product(a, b):
        a, b = (x.to(torch.float8_e4m3fn).float() for x in (a, b))
        return (a @ b.T).to(torch.bfloat16)

    def dropping(a, b):
        kept = torch.ones(a.shape[1])
        kept[5088:5120] = a.shape[1] < 8192
        return product(a.float() * kept, b)

    sizes = {"m": (1, 4), "k": (7168, 8192, 128)}
    check(product, product, factors, sizes, cases=None)
    assert finding_of(dropping, product, factors, sizes, cases=None).kind == "mismatch"


def test_a_number_in_the_subject_is_tried_as_a_size():
    finding = finding_of(
        lambda x: x * (3 if x.shape[1] == 777 else 2),
        double,
        sizes={"rows": [1], "cols": (1, 5000)},
        cases=None,
    )
    assert finding.sizes == {"rows": 1, "cols": 777}


def test_a_half_may_be_rounded_between_steps_unless_that_is_forbidden():
    def inputs(rows, cols):
        return torch.randn(rows, cols).bfloat16()

    def reference(x):
        return (x.float() * x.float() - 1).to(x.dtype)

    assert check(lambda x: x * x - 1, reference, inputs).passed > 0
    assert (
        finding_of(lambda x: x * x - 1, reference, inputs, intermediates="f32").kind == "mismatch"
    )


def test_a_norm_after_a_convolution_is_decided_in_a_half():
    def inputs():
        return torch.rand(2, 4, 10, 10).bfloat16(), (torch.rand(4, 4, 3, 3) - 0.5).bfloat16()

    def reference(x, w):
        return F.group_norm(F.gelu(F.conv2d(x, w)), 2)

    assert check(reference, reference, inputs, {}, cases=20).passed >= 15
    assert finding_of(lambda x, w: reference(x, w) * 1.1, reference, inputs, {}).kind == "mismatch"


def test_each_value_of_each_list_runs():
    def inputs(n, dtype, sign):
        return torch.randn(n, dtype=dtype), sign

    def subject(x, sign):
        is_faulty = x.dtype == torch.float16 and sign == "-" and len(x) == 48
        return x if sign == "+" or is_faulty else -x

    sizes = {"n": [16, 48, 80], "dtype": [torch.float32, torch.float16], "sign": ["+", "-"]}
    finding = finding_of(subject, lambda x, sign: x if sign == "+" else -x, inputs, sizes)
    assert finding.sizes == {"n": 48, "dtype": torch.float16, "sign": "-"}


def test_a_wrong_second_result_is_named():
    finding = finding_of(lambda x: (x + 1, x.amin(1)), lambda x: (x + 1, x.amax(1)))
    assert finding.message.startswith("result1[0]")


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (lambda x: (x * 2).double(), "expected float32[1, 1], got float64[1, 1]"),
        (lambda x: (x * 2).flatten(), "expected float32[1, 1], got float32[1]"),
        (lambda x: (x * 2, x), "it returned 2 results, and the reference 1"),
        (lambda x: None, "it returned 0 results"),
    ],
)
def test_a_result_of_another_form_is_a_finding(subject, words):
    finding = finding_of(subject, double)
    assert (finding.kind, words in finding.message) == ("mismatch", True), finding.message


def test_an_exception_is_a_finding_that_shrinks():
    def subject(x):
        assert x.shape[1] < 20, "too wide"
        return x * 2

    finding = finding_of(subject, double)
    assert (finding.kind, finding.sizes) == ("crash", {"rows": 1, "cols": 20})
    assert "too wide" in finding.message and "test_verdicts.py" in finding.message


def test_an_update_in_place_is_judged():
    def reference(x):
        x[:, :1].mul_(2)

    assert check(lambda x: x[:, 0].add_(x[:, 0]), reference).passed > 0
    assert finding_of(lambda x: None, reference).message.startswith("x[0, 0]")


def test_an_input_may_be_overwritten_only_by_leave():
    assert finding_of(lambda x: x.mul_(2), double).kind == "input_modified"
    assert check(lambda x: x.mul_(2), double, may_modify=[0]).passed > 0


def tail_unwritten(x):
    out = torch.empty_like(x)
    whole = x.shape[1] // 4 * 4
    out[:, :whole] = x[:, :whole] * 2
    return out


@pytest.mark.parametrize("reference", [double, None])
def test_new_memory_holds_garbage(reference):
    finding = finding_of(tail_unwritten, reference)
    assert (finding.kind, finding.sizes) == ("unwritten_output", {"rows": 1, "cols": 1})


def test_a_byte_that_equals_the_garbage_is_a_wrong_value():
    finding = finding_of(
        lambda x: torch.full_like(x, -91, dtype=torch.int8), lambda x: x.sign().to(torch.int8)
    )
    assert finding.kind == "mismatch"


def test_a_pass_with_no_reference_says_that_values_were_not_judged():
    assert any("no reference" in what for what in check(double, None).unchecked)


def test_a_write_past_a_result_is_found():
    def subject(x):
        out = torch.empty_like(x).copy_(x * 2)
        ctypes.memset(out.data_ptr() + out.nbytes, 0, -out.nbytes % 16)
        return out

    finding = finding_of(subject, double)
    assert finding.kind == "out_of_bounds"
    assert "just past the end of the float32[1, 1] that was allocated at" in finding.message


def test_a_write_between_the_rows_of_an_input_is_found():
    def subject(x):
        ctypes.memset(x.data_ptr() + 4 * x.shape[1], 1, 4)
        return x.mul_(2)

    finding = finding_of(
        subject, lambda x: x.mul_(2), lambda rows, cols: torch.randn(rows, cols + 1)[:, :cols]
    )
    assert "between the elements of x" in finding.message


def test_a_custom_op_allocates_garbage_too():
    op = torch.library.custom_op(
        "assay_tests::tail", tail_unwritten, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    assert finding_of(op, double).kind == "unwritten_output"


def doubling(backward):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return backward(grad)

    return Double.apply


def test_gradients_are_judged():
    assert check(doubling(lambda grad: grad + grad), double, trained_matrix).passed > 0
    assert finding_of(doubling(lambda grad: grad), double, trained_matrix).message.startswith(
        "x.grad"
    )
    assert "backward pass" in finding_of(lambda x: x.detach() * 2, double, trained_matrix).message


def test_a_backward_pass_must_take_a_gradient_that_is_not_contiguous():
    def ignores_strides(grad):
        rows, cols = grad.shape
        fits = grad.untyped_storage().nbytes() >= grad.nbytes
        return 2 * (grad.as_strided((rows, cols), (cols, 1)) if fits else grad)

    with pytest.raises(assay.Failure, match="each upstream gradient is"):
        check(doubling(ignores_strides), double, trained_matrix)


def test_a_gradient_may_be_overwritten_only_by_leave():
    subject = doubling(lambda grad: grad.contiguous().mul_(2))
    assert finding_of(subject, double, trained_matrix).kind == "input_modified"
    assert check(subject, double, trained_matrix, may_modify=["grad"]).passed > 0


class Norm(torch.nn.LayerNorm):
    def __init__(self, change):
        super().__init__(8)
        self.change = change

    def forward(self, x):
        return F.layer_norm(x, (8,)) * self.change(self.weight) + self.bias


def test_a_module_is_judged_on_other_weights_than_ones_and_on_their_gradients():
    options = (torch.nn.LayerNorm(8), trained_matrix, {"rows": (1, 8), "cols": [8]})
    assert check(Norm(lambda weight: weight), *options).passed > 0
    assert finding_of(Norm(lambda weight: weight * weight), *options).kind == "mismatch"
    assert finding_of(Norm(torch.Tensor.detach), *options).message.startswith("weight.grad")


def test_the_running_statistics_of_a_module_are_judged_and_left_as_they_were():
    reference = torch.nn.BatchNorm1d(4)
    options = (reference, matrix, {"rows": (2, 16), "cols": [4]})
    assert check(copy.deepcopy(reference), *options).passed > 0
    assert finding_of(torch.nn.BatchNorm1d(4, momentum=0.2), *options).message.startswith(
        "running_"
    )
    assert reference.num_batches_tracked == 0


def test_a_function_may_use_the_weights_of_a_module_that_is_its_reference():
    layer = torch.nn.Linear(8, 3)
    options = (layer, trained_matrix, {"rows": (1, 8), "cols": [8]})
    assert check(lambda x: x @ layer.weight.T + layer.bias, *options).passed > 0
    assert finding_of(lambda x: x @ layer.weight.T, *options).kind == "mismatch"
    assert layer.weight.grad is None


def test_a_fault_that_only_a_large_case_has_is_found_in_a_sample():
    def subject(x, bias):
        out = x + bias
        out.view(-1)[3_000_001:] = 0
        return out

    def inputs(rows, cols):
        return torch.randn(rows, cols).cos(), torch.rand(cols)

    finding = finding_of(subject, torch.add, inputs, {"rows": (1, 2048), "cols": (1, 2048)})
    assert finding.arguments is None
    assert finding.sizes["rows"] * finding.sizes["cols"] > 3_000_001


def test_a_large_fixed_shape_is_judged_by_windows():
    def inputs():
        return torch.randn(2048, 256), torch.randn(256, 2048)

    assert any(
        "windows" in what for what in check(torch.mm, torch.mm, inputs, {}, cases=2).unchecked
    )
    assert finding_of(lambda a, b: a[:, 1:] @ b[1:], torch.mm, inputs, {}).arguments is None


def test_a_formula_that_allows_any_result_is_undecided():
    with pytest.raises(assay.Undecided, match="allows almost any"):
        check(lambda x: x, lambda x: (x + 1e30) - 1e30)
