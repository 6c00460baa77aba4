// The module assay._engine, which _engine.pyi describes. Only this file sees Python.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/base/target_prefix.h"
#include "properties/subjects/promises.h"
#include "python/engine/python_subject.h"
#include "python/engine/records.h"
#include "python/engine/traced_reference.h"
#include "reports/report.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

template <class Value>
Value field(nb::handle object, const char* name) {
  return nb::cast<Value>(object.attr(name));
}

DType dtype_named(std::string_view name) { return parse_dtype(name).value(); }

Trace trace_from(nb::handle trace) {
  return {field<std::string>(trace, "program"), field<std::vector<std::string>>(trace, "results")};
}

using Bounds = std::optional<std::pair<int64_t, int64_t>>;

class PythonHarness final : public Harness {
 public:
  explicit PythonHarness(nb::object harness) : harness_(std::move(harness)) {}

  Outline outline(const Sizes& sizes) override {
    const nb::gil_scoped_acquire lock;
    const nb::object given = harness_.attr("outline")(sizes);
    Outline outline{.depends_on_values = field<bool>(given, "depends_on_values")};
    if (!given.attr("trace").is_none()) outline.trace = trace_from(given.attr("trace"));
    for (const auto& [shape, ends] : field<std::vector<std::pair<Shape, Bounds>>>(given, "forms")) {
      outline.forms.push_back({shape});
      if (ends) outline.forms.back().range = {ends->first, ends->second};
    }
    return outline;
  }

  const Posed& pose(const OpCall& call) override {
    // A case is posed for its run, and again to be judged.
    if (call_ && std::tie(call.sizes, call.scalars, call.buffers) ==
                     std::tie(call_->sizes, call_->scalars, call_->buffers))
      return posed_;
    const nb::gil_scoped_acquire lock;
    object_ = harness_.attr("pose")(call.sizes, call.scalars, call.buffers);
    posed_ = {trace_from(object_.attr("trace")), field<std::vector<HostTensor>>(object_, "arrays"),
              field<bool>(object_, "keeps_randomness")};
    call_ = call;
    return posed_;
  }

  Execution run(const OpCall& call, const Task& task) override {
    const nb::gil_scoped_acquire lock;
    if (!task.windows) {
      pose(call);
      return execution_from(harness_.attr("run")(object_, task.runs, task.time_limit), task);
    }
    const auto in_program = [&](const std::vector<BufferWindow>& windows) {
      std::vector<std::tuple<size_t, Shape, Shape>> all;
      for (const auto& [buffer, window] : windows)
        all.emplace_back(buffer - call.buffers.size(), window.first, window.shape);
      return all;
    };
    return execution_from(harness_.attr("run_sample")(call.sizes, call.scalars, call.buffers,
                                                      in_program(task.sources),
                                                      in_program(*task.windows), task.time_limit),
                          task);
  }

 private:
  static Execution execution_from(nb::handle ran, const Task& task) {
    if (const auto obstacle = field<std::string>(ran, "obstacle"); !obstacle.empty())
      throw Unavailable("{}", obstacle);
    Execution execution{.seconds = field<double>(ran, "seconds")};
    using Words = std::pair<std::string, std::string>;
    if (const auto fault = field<std::optional<Words>>(ran, "fault")) {
      execution.finding = {kFindingKindNames.parse(fault->first).value(), fault->second};
      return execution;
    }
    execution.results = field<std::vector<HostTensor>>(ran, "results");
    using Deviations = std::vector<std::pair<std::vector<HostTensor>, std::string>>;
    for (auto& [results, circumstance] : field<Deviations>(ran, "deviations"))
      execution.deviations.push_back({std::move(results), std::move(circumstance)});
    for (size_t i = 0; HostTensor & source : field<std::vector<HostTensor>>(ran, "sources"))
      execution.sources[task.sources[i++]] = std::move(source);
    execution.windows = task.windows.value_or(std::vector<BufferWindow>());
    return execution;
  }

  nb::object harness_;
  std::optional<OpCall> call_;
  nb::object object_;
  Posed posed_;
};

std::shared_ptr<const ListedDomain> domain_from(nb::handle request) {
  SizeRanges ranges;
  for (const nb::handle size : request.attr("sizes")) {
    ranges[field<std::string>(size, "name")] = {
        .min = field<int64_t>(size, "low"),
        .max = field<int64_t>(size, "high"),
        .spacing = Spacing{field<int64_t>(size, "step"), field<Shape>(size, "choices")}};
  }
  return std::make_shared<ListedDomain>(ranges, field<std::set<int64_t>>(request, "numbers"));
}

OpSignature signature_from(nb::handle request, Usage& usage) {
  OpSignature op{.name = field<std::string>(request, "name"), .merges_leading_axes = false};
  for (const nb::handle size : request.attr("sizes"))
    op.sizes.push_back({field<std::string>(size, "name")});
  for (const nb::handle slot : request.attr("slots")) {
    op.buffers.push_back(
        {.name = field<std::string>(slot, "name"),
         .role = BufferRole::input,
         .axes = field<std::vector<std::string>>(slot, "axes"),
         .fixed_dtype = dtype_named(field<std::string>(slot, "dtype")),
         .values = field<bool>(slot, "is_fraction") ? ValueRange::fractions : ValueRange::both});
    if (const auto ends = field<Bounds>(slot, "ends"))
      op.buffers.back().range = {std::to_string(ends->first), std::to_string(ends->second + 1)};
  }
  for (const auto& [name, count] : field<Named<int>>(request, "variants")) {
    op.scalars.push_back({name, ScalarRole::factor});
    ScalarRange& range = usage.scalars[name];
    for (int i = 0; i < count; ++i) range.choices.push_back(static_cast<float>(i));
  }
  return op;
}

std::shared_ptr<const Subject> subject_from(nb::handle request, Processor processor,
                                            Harness& harness) {
  Usage usage = PythonSubject::usage_on(processor);
  Contract contract;
  const auto words = field<Named<std::string>>(request, "promises");
  read_promises(
      [&](const char* key, const std::vector<std::string>& choices) -> size_t {
        return words.contains(key) ? std::ranges::find(choices, words.at(key)) - choices.begin()
                                   : 0;
      },
      usage, contract);
  usage.values = kValueSetNames.parse(field<std::string>(request, "values")).value();
  usage.time_limit = field<std::optional<double>>(request, "timeout");
  const std::shared_ptr<const ListedDomain> domain = domain_from(request);
  const auto reference = std::make_shared<TracedReference>(
      signature_from(request, usage), dtype_named(field<std::string>(request, "dtype")), harness,
      domain, field<Sizes>(request, "typical"), field<Sizes>(request, "others"));
  const SubjectInfo info{
      .target = std::string(kPythonPrefix) + field<std::string>(request, "target"),
      .name = field<std::string>(request, "name"),
      .kind = "python",
      .source_digest = field<std::string>(request, "source_digest"),
      .unchecked = field<std::vector<std::string>>(request, "unchecked")};
  return std::make_shared<PythonSubject>(info, reference, domain, usage, contract);
}

CheckOptions options_from(nb::handle request, const Subject& subject) {
  CheckOptions options{
      .sampling = {.seed = field<uint64_t>(request, "seed")},
      .cases = field<int64_t>(request, "cases"),
      .default_steps = field<std::optional<double>>(request, "steps"),
      .most_elements = field<std::optional<int64_t>>(request, "max_elements"),
      .most_stress_steps = field<double>(request, "most_stress_steps"),
      .most_large_steps = field<double>(request, "most_large_steps"),
      .validates = true,
      .shrink_limit = std::chrono::duration<double>(field<double>(request, "shrink_seconds"))};
  // Even the smallest case may be a large one, and then those that are drawn need room to differ.
  Sizes least;
  const SizeRanges ranges = *subject.ranges({});
  for (const auto& [name, range] : ranges) least[name] = range.min;
  const double room = std::min(2 * subject.work({}, least), 0x1p24);
  options.sampling.max_elements = options.most_elements.value_or(
      std::max(options.sampling.max_elements, static_cast<int64_t>(room)));
  return options;
}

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

/// One subject's check, and what is kept of it.
class Check {
 public:
  Check(nb::handle request, nb::object harness)
      : harness_(std::move(harness)),
        device_(field<std::string>(request, "device") == "cpu" ? Processor::cpu : Processor::gpu,
                field<std::string>(request, "device_description"), harness_),
        subject_(subject_from(request, device_.processor(), harness_)),
        options_(options_from(request, *subject_)) {}

  void load_case(const std::filesystem::path& file) {
    if (std::optional<Case> saved = read_saved_case(file, subject_))
      options_.regressions.push_back(std::move(*saved));
  }
  void load_history(const Entry& entry) {
    std::ranges::move(open_cases(entry, subject_, device_),
                      std::back_inserter(options_.regressions));
  }

  nb::dict run(std::function<void(std::string_view, int64_t)> on_progress) {
    {
      const nb::gil_scoped_release unlocked;
      CheckOptions options = options_;
      options.on_progress = std::move(on_progress);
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

  void save(const std::filesystem::path& file) const { save_case(file, result_.failure.value()); }
  void record(const Entry& entry) const { record_check(entry, subject_, device_, result_); }

 private:
  PythonHarness harness_;
  TorchDevice device_;
  std::shared_ptr<const Subject> subject_;
  CheckOptions options_;
  CheckResult result_;
};

using Bytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

HostTensor array_from(std::string_view dtype, Shape shape, const Bytes& bytes) {
  HostTensor array(dtype_named(dtype), std::move(shape));
  if (bytes.size() != array.bytes().size()) throw nb::value_error("the bytes do not fit the shape");
  std::ranges::copy(std::as_bytes(std::span(bytes.data(), bytes.size())), array.bytes().begin());
  return array;
}

void bind_arrays(nb::module_& module) {
  nb::class_<HostTensor>(module, "Array")
      .def(nb::new_(&array_from))
      .def_prop_ro("dtype", [](const HostTensor& array) { return name_of(array.dtype()); })
      .def_prop_ro("shape", &HostTensor::shape)
      .def("copy_to", [](const HostTensor& array, const Bytes& bytes) {
        if (bytes.size() != array.bytes().size()) throw nb::value_error("the bytes do not fit");
        std::ranges::copy(array.bytes(),
                          std::as_writable_bytes(std::span(bytes.data(), bytes.size())).begin());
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
      .def("save", &Check::save)
      .def("record", &Check::record);
}

}  // namespace
}  // namespace assay::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_engine, module) {
  // The module holds these two, so each outlives its handle here.
  const nanobind::exception<assay::InputError> bad_input(module, "InputError", PyExc_ValueError);
  const nanobind::exception<assay::Unavailable> unavailable(module, "Unavailable");
  assay::python::bind_arrays(module);
  assay::python::bind_checks(module);
}
