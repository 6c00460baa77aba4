// The module assay._engine, which _engine.pyi describes.

#include "app/results/known_findings.h"
#include "core/cudart/runtime.h"
#include "python/engine/gpu.h"
#include "python/engine/python_harness.h"
#include "python/engine/python_subject.h"
#include "python/engine/records.h"
#include "python/engine/request.h"
#include "python/engine/simulation.h"
#include "python/engine/traced_reference.h"
#include "reports/report.h"

namespace assay::python {
namespace {

nb::dict describe_failure(const Subject& subject, const Failure& failure) {
  nb::dict fields;
  fields["kind"] = name_of(failure.finding.kind);
  fields["message"] = failure.finding.message;
  fields["leads"] = failure.leads;
  fields["sizes"] = failure.shrunk.sizes;
  fields["variants"] = failure.shrunk.scalars;
  fields["draws"] = make_call(subject.op(), subject.dtype(), failure.shrunk).buffers;
  fields["is_sampled"] = failure.shrunk.is_sampled;
  fields["is_intermittent"] = failure.is_intermittent;
  fields["was_saved"] = failure.case_index < 0;
  fields["found_at"] = failure.original.sizes;
  return fields;
}

Finding finding_of(std::string_view kind, const std::string& message) {
  return {kFindingKindNames.parse(kind).value(), message};
}

/// One subject's check, and what is kept of it.
class Check {
 public:
  Check(nb::handle request, nb::object harness)
      : harness_(harness_from(std::move(harness))),
        device_(field<std::string>(request, "device"),
                field<std::string>(request, "device_description"), *harness_),
        subject_(subject_from(request, device_, *harness_)),
        options_(options_from(request, *subject_)) {}

  void load_case(const std::filesystem::path& file) {
    if (std::optional<Case> saved = read_saved_case(file, subject_))
      options_.regressions.push_back(std::move(*saved));
  }
  void load_history(const Entry& entry) {
    std::ranges::move(open_cases(entry, subject_, device_),
                      std::back_inserter(options_.regressions));
  }

  nb::dict run(std::function<void(std::string_view, int64_t)> on_progress,
               const std::function<void(std::string)>& on_finding) {
    {
      const nb::gil_scoped_release unlocked;
      CheckOptions options = options_;
      options.on_progress = std::move(on_progress);
      options.on_finding = [&](const Finding& finding) { on_finding(finding.message); };
      result_ = check(Subjects{subject_}, {&device_}, options).front();
    }
    Named<std::pair<int64_t, int64_t>> spans;
    for (const auto& [name, span] : result_.reach.front().ran)
      spans[name] = {span.least, span.greatest};
    nb::dict fields;
    fields["verdict"] = name_of(result_.verdict);
    fields["passed"] = result_.tallies.front().passed;
    fields["undecided"] = result_.tallies.front().undecided;
    fields["sizes"] = spans;
    fields["resolution"] = result_.gate.typical_resolution;
    fields["unchecked"] = result_.gate.unchecked;
    fields["doubts"] = result_.doubts;
    fields["text"] = format_gate(result_.gate);
    fields["failure"] = nb::none();
    if (result_.failure) fields["failure"] = describe_failure(*subject_, *result_.failure);
    return fields;
  }

  bool is_known(const KnownFindings& known, std::string_view kind,
                const std::string& message) const {
    const Finding finding = finding_of(kind, message);
    return known.excuses({.target = subject_->target(),
                          .backend = std::string(device_.name()),
                          .finding = finding,
                          .id = cudart::id_of_place(finding)});
  }

  void save(const std::filesystem::path& file) const { save_case(file, result_.failure.value()); }
  void record(const Entry& entry) const { record_check(entry, subject_, device_, result_); }

 private:
  std::unique_ptr<Harness> harness_;
  TorchDevice device_;
  std::shared_ptr<const Subject> subject_;
  CheckOptions options_;
  CheckResult result_;
};

HostTensor array_from(std::string_view dtype, Shape shape, const Bytes& bytes) {
  HostTensor array(dtype_named(dtype), std::move(shape));
  if (bytes.size() != array.bytes().size()) throw nb::value_error("the bytes do not fit the shape");
  std::ranges::copy(bytes_in(bytes), array.bytes().begin());
  return array;
}

void bind_arrays(nb::module_& module) {
  nb::class_<HostTensor>(module, "Array")
      .def(nb::new_(&array_from))
      .def_prop_ro("dtype", [](const HostTensor& array) { return name_of(array.dtype()); })
      .def_prop_ro("shape", &HostTensor::shape)
      .def("copy_to", [](const HostTensor& array, const Bytes& bytes) {
        if (bytes.size() != array.bytes().size()) throw nb::value_error("the bytes do not fit");
        std::ranges::copy(array.bytes(), bytes_in(bytes).begin());
      });
  module.def("poison", [](std::string_view dtype) { return poison(dtype_named(dtype)).bits; });
  module.def("evaluate", [](std::string program, std::vector<HostTensor> arguments) {
    const std::shared_ptr<const Reference> reference = reference_of({std::move(program)});
    const OpCall call{.op = &reference->signature(), .buffers = std::move(arguments)};
    return reference->true_results(call, {.nan = NanRule::propagate});
  });
}

void bind_checks(nb::module_& module) {
  nb::class_<Entry>(module, "Entry")
      .def(nb::init<std::filesystem::path, std::string, std::string, uint64_t>())
      .def_rw("seconds", &Entry::seconds)
      .def_rw("details", &Entry::details);
  nb::class_<Check>(module, "Check")
      .def(nb::init<nb::handle, nb::object>())
      .def("load_case", &Check::load_case)
      .def("load_history", &Check::load_history)
      .def("run", &Check::run)
      .def("is_known", &Check::is_known)
      .def("save", &Check::save)
      .def("record", &Check::record);
  nb::class_<KnownFindings>(module, "KnownFindings").def(nb::init<std::filesystem::path>());
  module.def("id_of_place", [](std::string_view kind, const std::string& message) {
    return cudart::id_of_place(finding_of(kind, message));
  });
}

}  // namespace
}  // namespace assay::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_engine, module) {
  // Triton keeps its kernels to the very end, and they keep ours.
  nanobind::set_leak_warnings(false);
  // The module holds these, so each outlives its handle here.
  const nanobind::exception<assay::InputError> bad_input(module, "InputError", PyExc_ValueError);
  const nanobind::exception<assay::Unavailable> unavailable(module, "Unavailable");
  const nanobind::exception<assay::ptx::Unsupported> unsupported(module, "Unsupported",
                                                                 unavailable);
  const nanobind::exception<assay::BuildError> build_error(module, "BuildError");
  assay::python::bind_builds(module);
  assay::python::bind_gpu(module);
  assay::python::bind_simulation(module);
  assay::python::bind_arrays(module);
  assay::python::bind_checks(module);
}
