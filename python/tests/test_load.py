import re
from pathlib import Path

import assay
import pytest
import torch
from helpers import check, double, failure_of, finding_of

SIZES = {"n": (1, 200)}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def library():
    try:
        return assay.load(Path(__file__).with_name("launchers.cu"))
    except assay.Undecided as reason:
        pytest.skip(str(reason))


def vector(n):
    return (torch.randn(n),)


def calling(launcher):
    def subject(x):
        out = torch.empty_like(x)
        launcher(out, x, x.numel())
        return out

    return subject


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=needs_gpu)])
def test_a_right_launcher_passes_and_a_short_grid_does_not(library, device):
    result = check(calling(library.right), double, vector, SIZES, device=device)
    assert f"passed on {device}" in str(result)
    finding = finding_of(calling(library.short_grid), double, vector, SIZES, device=device)
    assert (finding.kind, finding.sizes) == ("unwritten_output", {"n": 65})


def test_a_race_is_found_among_more_than_can_be_followed(library):
    subject = calling(library.races_everywhere)
    assert finding_of(subject, double, lambda: vector(4), None, device="sim").kind == "race"


@needs_gpu
def test_the_default_is_the_simulator_and_then_the_gpu(library):
    result = str(check(calling(library.right), double, vector, SIZES, device=None))
    assert "passed on sim" in result
    assert "passed on cuda" in result


def test_a_stream_that_is_not_joined_races_with_the_caller(library):
    finding = finding_of(calling(library.unjoined), double, vector, SIZES, device="sim")
    assert finding.kind == "race"
    assert "non-blocking stream" in finding.message


def test_an_exception_in_host_code_is_a_crash(library):
    finding = finding_of(calling(library.throws), double, vector, SIZES, device="sim")
    assert finding.kind == "crash"
    assert "no such size" in finding.message


@pytest.mark.usefixtures("library")
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("only_grows", "after a call"),
        ("allows_once", "after a call"),
        ("forgets_static_shared", "may have 49136"),
    ],
)
def test_a_launcher_is_tried_after_other_calls_and_at_the_edge_of_shared_memory(name, words):
    subject = calling(getattr(assay.load(Path(__file__).with_name("stateful.cu")), name))
    with pytest.raises(assay.Failure, match=words):
        assay.check(subject, double, inputs=vector, sizes={"n": (1, 20000)}, device="sim")


def test_a_spike_visits_every_place_for_a_launcher_too(library):
    def largest(x):
        out = x.new_empty(())
        library.skips_one(out, x, len(x))
        return out

    with pytest.raises(assay.Failure, match=r"\[437\]"):
        assay.check(largest, torch.max, inputs=vector, sizes={"n": (1, 1024)}, device="sim")


def test_with_no_reference_each_place_is_found_once(library):
    failure = failure_of(calling(library.two_faults), None, vector, SIZES, device="sim")
    places = {
        own.kind: set(re.findall(r"launchers.cu:\d+", own.message)) for own in failure.findings
    }
    assert len(failure.findings) == len(places) == 2
    assert "launchers.cu:13" in places["out_of_bounds"]
    assert {"launchers.cu:13", "launchers.cu:14"} <= places["race"]


def test_with_no_reference_known_findings_are_excused(library):
    listed = "version = 1\n[[finding]]\ntarget = '*'\nkind = 'race'\nreason = 'in review'\n"
    Path("known-findings.toml").write_text(listed)
    finding = finding_of(calling(library.two_faults), None, vector, SIZES, device="sim")
    assert finding.kind == "out_of_bounds"


def test_a_subject_that_launches_nothing_is_undecided_on_sim():
    with pytest.raises(assay.Undecided, match="launch"):
        check(double, double, vector, SIZES, device="sim")


def test_a_wrong_call_names_the_function(library):
    with pytest.raises(TypeError, match=r"right\(.*\) takes 3 arguments, not 1"):
        library.right(torch.ones(1))
    with pytest.raises(TypeError, match="cannot take a tensor for n"):
        library.right(None, None, torch.ones(2))
    with pytest.raises(AttributeError, match=r"it has .*short_grid"):
        _ = library.absent


@pytest.mark.usefixtures("library")
def test_a_missing_header_is_bad_input_and_a_syntax_error_is_a_finding():
    Path("k.cu").write_text('#include "absent.h"\n')
    with pytest.raises(ValueError, match=r"absent\.h"):
        assay.load("k.cu")
    Path("k.cu").write_text("\nint f() { return x; }\n")
    with pytest.raises(assay.Failure, match=r"k\.cu:2"):
        assay.load("k.cu")
