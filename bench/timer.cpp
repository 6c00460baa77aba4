#include "bench/timer.h"

#include <algorithm>

#include "bench/ceiling.h"
#include "bench/peer.h"
#include "bench/rotation.h"
#include "core/base/error.h"

namespace assay {
namespace {

float typical_value(const ScalarSpec& spec) {
  return spec.default_value.value_or(spec.role == ScalarRole::bin_origin ? -1 : 0.3F);
}

}  // namespace

std::optional<Case> timing_case(const Subject& subject, Sizes typical, int64_t max_elements,
                                const Pins& pins) {
  const OpSignature& op = subject.op();
  const std::optional<Domain> domain = subject.domain_at(pins.knobs, pins.sizes_for(op));
  if (!domain) return std::nullopt;
  Case test{.knobs = pins.knobs, .sizes = std::move(typical)};
  for (const auto& [name, range] : *domain) {
    test.sizes[name] = std::clamp(test.sizes[name], range.min, range.max);
  }
  // The outermost axis gives way first, so that rows keep the width that kernels are tuned for.
  for (const std::string& axis : op.main_input().axes) {
    int64_t& size = test.sizes.at(axis);
    const int64_t floor = std::max<int64_t>(domain->at(axis).min, 1);
    while (size > floor && !subject.fits(test.knobs, test.sizes, max_elements))
      size = std::max(size / 2, floor);
  }
  if (element_count(op.main_input().shape(test.sizes)) == 0) return std::nullopt;

  for (const ScalarSpec& spec : op.scalars) {
    test.scalars[spec.name] =
        pins.scalars.contains(spec.name) ? pins.scalars.at(spec.name) : typical_value(spec);
  }
  for (const BufferSpec& spec : op.buffers) {
    if (!has_contents(spec.role)) continue;
    const bool is_binned = op.is_binning() && spec.role == BufferRole::input;
    const Recipe recipe{.pattern = is_binned ? Pattern::in_bins : Pattern::normal,
                        .seed = test.inputs.size()};
    test.inputs[spec.name] =
        pins.inputs.contains(spec.name) ? Input(pins.inputs.at(spec.name)) : recipe;
  }
  return test;
}

Timer::Timer(DeviceBackend& backend, const Effort& effort, bool with_peers)
    : backend_(backend),
      effort_(effort),
      with_peers_(with_peers),
      ceiling_gbps_(measure_copy_ceiling(backend, effort)) {}

Timer::Result Timer::measure(const Subject& subject, const Case& test) const {
  try {
    const auto reservation = backend_.device().reserve();
    return measure_plan(subject, test, plan_case(subject, test));
  } catch (const Error& error) {
    return {Outcome::failed(finding_from(error))};
  }
}

Timer::Result Timer::measure_plan(const Subject& subject, const Case& test,
                                  const Plan& plan) const {
  Device& device = backend_.device();
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  std::vector<std::shared_ptr<const LoadedKernel>> kernels;
  for (const Step& step : plan.steps) kernels.push_back(backend_.kernel_for(step.program));

  Rotation own(device, plan, call);
  std::vector<std::function<void()>> works{[&] {
    const uint64_t base = own.next();
    for (size_t i = 0; i < kernels.size(); ++i) {
      kernels[i]->launch(plan.steps[i].launch, own.layout().arguments(plan.steps[i], base));
    }
  }};
  const std::optional<Peer> peer = with_peers_ ? find_peer(device, call) : std::nullopt;
  std::optional<Rotation> theirs;
  if (peer) {
    theirs.emplace(device, plan, call);
    works.emplace_back([&] { peer->run(theirs->layout(), theirs->next()); });
  }
  const std::vector<Timing> timings = time_each(device, works, effort_);

  Result result{own.verify(subject.contract(test))};
  if (result.outcome.verdict != Verdict::pass) return result;
  Measurement measurement{subject.target(),
                          std::string(device.name()),
                          {},
                          timings.front(),
                          own.traffic(),
                          ceiling_gbps_,
                          own.is_cold()};
  for (const SizeSpec& spec : subject.op().sizes)
    measurement.sizes.emplace_back(spec.name, test.sizes.at(spec.name));
  if (peer) {
    if (const std::optional<Finding> wrong = theirs->verify({}).finding) {
      result.note =
          fmt::format("{} is no peer for {}: {}", peer->name, subject.op().name, wrong->message);
    } else {
      measurement.peer = peer->name;
      measurement.peer_timing = timings.back();
    }
  }
  result.measurement = std::move(measurement);
  return result;
}

}  // namespace assay
