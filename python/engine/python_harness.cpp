#include "python/engine/python_harness.h"

#include "core/base/error.h"

namespace assay::python {
namespace {

Trace trace_from(nb::handle trace) {
  return {field<std::string>(trace, "program"), field<std::vector<std::string>>(trace, "results"),
          field<bool>(trace, "takes_fp8")};
}

class PythonHarness final : public Harness {
 public:
  explicit PythonHarness(nb::object harness) : harness_(std::move(harness)) {}

  Outline outline(const Sizes& sizes) override {
    const nb::gil_scoped_acquire lock;
    const nb::object given = harness_.attr("outline")(sizes);
    Outline outline{.depends_on_values = field<bool>(given, "depends_on_values")};
    if (!given.attr("trace").is_none()) outline.trace = trace_from(given.attr("trace"));
    for (const auto& [shape, ends] : field<std::vector<std::pair<Shape, Ends>>>(given, "forms")) {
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
    Execution execution = field<std::optional<Execution>>(ran, "simulated").value_or(Execution());
    execution.seconds = field<double>(ran, "seconds");
    execution.finding.reset();
    execution.is_block_sample = execution.is_block_sample || field<bool>(ran, "is_block_sample");
    using Words = std::pair<std::string, std::string>;
    if (const auto faults = field<std::vector<Words>>(ran, "faults"); !faults.empty()) {
      execution.finding = {kFindingKindNames.parse(faults.front().first).value(),
                           faults.front().second};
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

}  // namespace

std::unique_ptr<Harness> harness_from(nb::object harness) {
  return std::make_unique<PythonHarness>(std::move(harness));
}

}  // namespace assay::python
