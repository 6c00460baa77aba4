"""`check` on Triton's kernels, in the simulator."""

import functools
import inspect
import pickle
import runpy
import types
from pathlib import Path

import assay
import pytest
import torch
import triton
import triton_kernels as kernels
from assay.workers.shipping import Shipment
from helpers import check, double, finding_of

SIZES = {"n": (1, 300)}
HUGE = {"n": (1, 3 << 30)}


def vector(n):
    return (torch.randn(n),)


def scale(fault=""):
    return functools.partial(kernels.scale, fault=fault)


def line_of(remark):
    lines = inspect.getsource(kernels).splitlines()
    return f"triton_kernels.py:{next(i for i, line in enumerate(lines, 1) if remark in line)}"


def sim_finding(subject, inputs=vector, sizes=SIZES, reference=double, **options):
    return finding_of(subject, reference, inputs, sizes, device="sim", **options)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_a_right_kernel_passes(arch):
    result = assay.check(scale(), double, inputs=vector, sizes=SIZES, device="sim", arch=arch)
    assert result.sizes == SIZES


def test_a_stray_load_names_its_line_and_its_argument():
    finding = sim_finding(scale("no_mask"))
    assert (finding.kind, finding.sizes) == ("out_of_bounds", {"n": 1})
    assert f"reads src[1] at {line_of('# the load')}" in finding.message
    assert "src is x" in finding.message


@pytest.mark.parametrize(
    ("fault", "kind"), [("no_tail", "unwritten_output"), ("accumulates", "uninitialized_read")]
)
def test_what_is_allocated_empty_is_poison(fault, kind):
    assert sim_finding(scale(fault)).kind == kind


def test_poison_lasts_through_ops_between_launches():
    def padded(x, kept):
        wide = torch.empty(2, len(x), device=x.device)
        kernels.scale(x, 1.0, out=wide[0])
        return kernels.scale((wide * 1)[:kept].clamp(min=-1e9).amax(0))

    assert check(lambda x: padded(x, 1), double, vector, SIZES, device="sim").passed
    assert sim_finding(lambda x: padded(x, 2)).kind == "uninitialized_read"


def test_a_race_names_both_lines():
    def shifts_in_place(x):
        own = x.clone()
        return kernels.scale(own, fault="shifts", out=own)

    finding = sim_finding(shifts_in_place, reference=None)
    assert finding.kind == "race"
    assert line_of("# the load") in finding.message
    assert line_of("# the shifted store") in finding.message


def test_sizes_reach_a_power_of_two_that_no_code_names():
    def subject(x):
        is_edge = len(x).bit_length() == int("15") and len(x).bit_count() == 1
        return kernels.scale(x, 3.0 if is_edge else 2.0)

    with pytest.raises(assay.Failure, match="n=16384"):
        assay.check(subject, double, inputs=vector, sizes={"n": (1, 100000)}, device="sim")


def test_sizes_reach_a_threshold_in_a_launcher_that_is_found_at_run_time():
    def launcher(x):
        return kernels.scale(x, 3.0 if len(x) == 2749 else 2.0)

    registry = types.SimpleNamespace(launch=launcher)
    with pytest.raises(assay.Failure, match="n=2749"):
        assay.check(
            lambda x: registry.launch(x),
            double,
            inputs=vector,
            sizes={"n": (1, 9000)},
            device="sim",
        )


def test_the_example_in_the_readme_passes_and_its_overflow_is_found():
    root = Path(__file__).parents[2]
    code = (root / "examples/triton/check_softmax.py").read_text()
    assert code[code.index("@triton.jit") :] in (root / "README.md").read_text()
    Path("right.py").write_text(code)
    assert runpy.run_path("right.py", run_name="__main__")["result"].sizes["rows"] == (1, 1 << 19)
    Path("wrong.py").write_text(code.replace(".to(tl.int64)", ""))
    with pytest.raises(assay.Failure, match=r"reads src\[-\d+\] at wrong\.py:13"):
        runpy.run_path("wrong.py", run_name="__main__")


def test_an_offset_past_32_bits_is_found_without_the_memory():
    subject = functools.partial(kernels.scale, fault="narrow_index", block=4096)
    finding = sim_finding(subject, sizes=HUGE, cases=4)
    assert finding.kind == "out_of_bounds"
    assert finding.sizes["n"] > 1 << 31


def test_it_is_found_in_a_backward_pass_too():
    def trained(n):
        return (torch.randn(n, requires_grad=True),)

    right = check(
        lambda x: kernels.Double.apply(x, ""), double, trained, HUGE, device="sim", cases=4
    )
    assert right.sizes["n"][1] > 1 << 31
    finding = sim_finding(lambda x: kernels.Double.apply(x, "narrow_index"), trained, HUGE, cases=4)
    assert finding.kind == "out_of_bounds"
    assert finding.sizes["n"] > 1 << 31


def test_a_held_tensor_outlives_a_case_that_is_sampled():
    one = torch.ones(1)

    def subject(x):
        return kernels.scale(x, block=4096) * kernels.scale(one, 1.0)

    for _ in range(2):
        assert check(subject, double, vector, HUGE, device="sim", cases=4).passed >= 4
    with assay.simulate():
        assert not one.is_cuda


def test_every_config_runs_and_tritons_own_choice_is_left_alone():
    subject = kernels.tuned_double()
    assert "Of the 3 configs of _tuned_kernel, 3 ran" in str(
        check(subject, double, vector, SIZES, device="sim")
    )
    assert subject.kernel.cache == {}


@pytest.mark.parametrize(
    ("fault", "kind", "block"), [("wrong_value", "mismatch", 64), ("no_mask", "out_of_bounds", 128)]
)
def test_a_finding_names_its_config(fault, kind, block):
    finding = sim_finding(kernels.tuned_double(fault))
    assert (finding.kind, finding.sizes) == (kind, {"n": 1})
    assert f"BLOCK: {block}," in finding.message
    with pytest.raises(assay.Failure, match=f"BLOCK: {block},"):
        assay.check(
            kernels.tuned_double(fault), double, inputs=lambda: finding.arguments, device="sim"
        )


def test_an_offset_past_32_bits_is_found_in_any_config():
    finding = sim_finding(kernels.tuned_double("narrow_index"), sizes=HUGE, cases=4)
    assert finding.kind == "out_of_bounds"
    assert "BLOCK: 128," in finding.message


def test_a_config_that_does_not_fit_is_skipped_and_named():
    result = check(kernels.tuned_double("unfit"), double, vector, SIZES, device="sim")
    assert any("BLOCK: 32," in what and "does not fit" in what for what in result.unchecked)


def test_an_update_in_place_must_survive_tuning():
    assert "restore_value" in sim_finding(kernels.tuned_double("in_place")).message
    restored = kernels.tuned_double("in_place", restore_value=["dst"])
    assert check(restored, double, vector, SIZES, device="sim").passed


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("on_device", [False, True])
def test_tensor_descriptors(arch, on_device):
    subject = functools.partial(kernels.double_by_descriptors, on_device=on_device)
    sizes = {"rows": (2, 40), "cols": (16, 96, 16)}
    assert check(subject, double, sizes=sizes, device="sim", arch=arch, cases=20).passed >= 20


def test_a_kernel_that_does_not_compile_is_a_finding():
    assert sim_finding(functools.partial(kernels.scale, block=3)).kind == "compile_error"


def test_what_cannot_be_imitated_is_undecided_even_if_the_subject_catches_it():
    def subject(x):
        try:
            torch.cuda.CUDAGraph()
        except Exception:
            return kernels.scale(x)

    with pytest.raises(assay.Undecided, match="CUDA graphs"):
        check(subject, double, vector, SIZES, device="sim")


def test_an_untested_version_says_so(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "4.0.0")
    with pytest.warns(UserWarning, match=r"tested with Triton 3\.6 to .*4\.0\.0"):
        check(scale(), double, vector, SIZES, device="sim", cases=4)


def test_a_check_works_inside_a_simulation():
    with assay.simulate() as simulation:
        x = torch.ones(3, device="cuda")
        assert check(scale(), double, vector, SIZES, device="sim", cases=4).passed
        assert kernels.scale(x).tolist() == [2, 2, 2]
    assert simulation.launches == 1


@pytest.mark.parametrize("reset", [[], ["sums"]])
def test_what_the_timing_of_another_config_leaves_behind(reset):
    configs = [triton.Config({"BLOCK": block}) for block in (128, 64)]
    kernel = triton.autotune(configs, key=["n"], reset_to_zero=reset)(kernels.block_sums_kernel)

    def total(x):
        sums = x.new_zeros(triton.cdiv(len(x), 64))
        kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, sums, len(x))
        return sums.sum()

    if reset:
        assert check(total, torch.sum, vector, SIZES, device="sim").sizes["n"][1] > 128
    else:
        assert "reset_to_zero" in sim_finding(total, reference=torch.sum).message


def test_a_finding_names_the_file_that_ran_and_not_a_cached_copy():
    for name in ("first.py", "second.py"):
        Path(name).write_text(inspect.getsource(kernels))
        subject = functools.partial(runpy.run_path(name)["scale"], fault="no_mask")
        assert f"] at {name}:" in sim_finding(subject).message


def test_a_kernel_that_cannot_be_imported_reaches_a_worker():
    @triton.jit
    def unused(x):
        pass

    assert pickle.loads(Shipment.of(unused, "cpu").contents).src == unused.src
