#include "properties/subjects/manifest/manifest_subject.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/util/memo.h"
#include "core/cudart/runtime.h"
#include "properties/subjects/manifest/manifest_domain.h"

namespace assay {
namespace {

Dim3 evaluate_extents(const std::vector<Expression>& extents, const Bindings& bindings) {
  const auto at = [&](size_t i) { return i < extents.size() ? extents[i].evaluate(bindings) : 1; };
  return {at(0), at(1), at(2)};
}

void add_promises(const Manifest& manifest, std::vector<std::string>& all) {
  const Usage& usage = manifest.usage;
  std::vector<std::string> bounds;
  for (const auto& [name, range] : manifest.constraints.sizes) {
    if (const auto listed = manifest.constraints.choices.find(name);
        listed != manifest.constraints.choices.end()) {
      bounds.push_back(fmt::format("{} = {}", name, fmt::join(listed->second, " or ")));
    } else if (range.min < range.max) {
      bounds.push_back(fmt::format("{} <= {} <= {}", range.min, name, range.max));
    }
  }
  for (const Expression& requirement : manifest.constraints.required)
    bounds.push_back(requirement.text());
  if (!bounds.empty())
    all.push_back(fmt::format("any sizes but those with {}", fmt::join(bounds, ", ")));
  if (usage.values == ValueSet::finite)
    all.emplace_back("NaN, infinities, and very large or small values (values = \"finite\")");
  if (usage.has_indices_in_range) all.emplace_back("indices out of range (indices = \"in_range\")");
  if (usage.alignment > size_of(manifest.reference->dtype()))
    all.push_back(fmt::format("buffers that are not aligned to {} bytes", usage.alignment));
  const OpSignature* op = manifest.reference->catalog_op();
  const bool could_be_in_place = op == nullptr || op->main_input().axes == op->result().axes;
  if (could_be_in_place && !usage.in_place && !manifest.buffers.has_updates())
    all.emplace_back("use in place");
  if (manifest.source.kind == ManifestSource::library)
    all.emplace_back("the function's signature, which a library does not record");
}

/// The caller's own work on the buffers, before and after, is on the default stream.
void call_launcher(SimulatedGpu& gpu, const cudart::Program& program, const Artifact& code,
                   Arguments words) {
  cudart::Runtime& runtime = cudart::Runtime::on(gpu);
  const auto note_caller = [&](bool is_after_call) {
    for (size_t i = 0; i < words.size(); ++i) {
      if (code.parameters[i].is_buffer)
        runtime.note_caller(*gpu.machine().resolve(words[i]).buffer, sim::Access::write,
                            is_after_call);
    }
  };
  note_caller(false);
  runtime.call(program, {code.entry_name, {words.begin(), words.end()}});
  note_caller(true);
}

SubjectInfo info_for(const Manifest& manifest) {
  SubjectInfo info{.target = manifest.target,
                   .kind = "outside",
                   .source_digest = manifest.source_digest,
                   .manifest_file = manifest.file};
  add_promises(manifest, info.unchecked);
  return info;
}

class ManifestSubject final : public Subject {
 public:
  explicit ManifestSubject(const std::shared_ptr<const ManifestDomain>& domain)
      : Subject(info_for(domain->manifest()), domain->manifest().reference, domain,
                domain->manifest().usage),
        domain_(*domain),
        manifest_(domain->manifest()) {}

  void run(const Case& test, Device& device, DeviceTensors tensors) const override {
    auto* gpu = dynamic_cast<SimulatedGpu*>(&device);
    if (gpu != nullptr && gpu->variation().earlier != Variation::none) call_earlier(test, *gpu);
    call(test, device, tensors);
  }

  void call(const Case& test, Device& device, DeviceTensors tensors) const {
    Plan plan;
    for (const DeviceTensor& tensor : tensors) plan.buffers.push_back(tensor.desc);
    const auto has_results = [](const BufferDesc& buffer) {
      return is_result(buffer.role) && buffer.bytes() > 0;
    };
    if (std::ranges::none_of(plan.buffers, has_results)) return;

    const Bindings bindings = domain_.bind(test, plan.buffers);
    const Launch launch{evaluate_extents(manifest_.grid, bindings),
                        evaluate_extents(manifest_.block, bindings),
                        manifest_.shared_bytes ? manifest_.shared_bytes->evaluate(bindings) : 0};
    const auto is_zero = [](const auto& size) { return size.second == 0; };
    if (launch.is_empty() && std::ranges::any_of(test.sizes, is_zero)) return;
    if (launch.shared_bytes < 0) throw LaunchError("shared_bytes is {}", launch.shared_bytes);
    check_launch(launch);

    std::ranges::move(manifest_.buffers.scratch(bindings), std::back_inserter(plan.buffers));
    const ManifestDomain::Build build = domain_.build(bindings);
    const ExternalCode& code = build.code;
    Step step{code, launch};
    for (size_t i = 0; const Argument& argument : manifest_.arguments)
      step.arguments.push_back(
          argument.value(code->parameters[i++].dtype, plan, bindings, test.scalars));
    plan.steps.push_back(std::move(step));
    auto* gpu = dynamic_cast<SimulatedGpu*>(&device);
    if (gpu == nullptr || !build.program) {
      run_plan(plan, device, tensors);
      return;
    }
    run_plan(plan, device, tensors, [&](const Step& /*step*/, Arguments words) {
      call_launcher(*gpu, *build.program, *code, words);
    });
  }

  /// On zeros. Its results are not judged, as they are those of a case of their own.
  void call_earlier(const Case& test, SimulatedGpu& device) const {
    const SizeRanges all = *ranges(test.knobs);
    Sizes wanted;
    for (size_t index = 0; const auto& [name, range] : all) {
      wanted[name] = std::clamp(device.variation().earlier_size(index++, test.sizes.at(name)),
                                range.min, range.max);
    }
    Case earlier;
    earlier.knobs = test.knobs;
    earlier.scalars = test.scalars;
    earlier.sizes = nearest_allowed(test.knobs, wanted, all).value_or(test.sizes);
    std::vector<BufferDesc> own = buffers(earlier);
    std::vector<std::unique_ptr<DeviceMemory>> memories;
    std::vector<DeviceTensor> tensors;
    for (BufferDesc& buffer : own) {
      if (!buffer.constant && !buffer.preset) buffer.preset = Scalar{buffer.dtype, 0};
      memories.push_back(
          device.allocate({buffer.name, buffer.dtype, buffer.shape, BufferRole::scratch, 0,
                           buffer.strides, buffer.constant, buffer.preset}));
      tensors.push_back({buffer, *memories.back()});
    }
    call(earlier, device, tensors);
  }

  KernelContract contract(const Case& test) const override {
    KernelContract promised{manifest_.contract};
    if (!manifest_.sum_depth) return promised;
    promised.sum_depth = manifest_.sum_depth->try_evaluate(domain_.bind(test, buffers(test)));
    if (promised.sum_depth.value_or(-1) < 0) {
      throw InputError("{}", manifest_.sum_depth->origin().says(
                                 fmt::format("sum_depth is negative or has no value at {}",
                                             format_sizes(op().sizes, test.sizes))));
    }
    return promised;
  }

  std::optional<std::string> find_inconsistency(const Case& test) const override {
    std::vector<BufferDesc> all = buffers(test);
    const Bindings bindings = domain_.bind(test, all);
    const std::optional<ModuleKernel> kernel = domain_.build(bindings).kernel;
    if (!kernel) return std::nullopt;
    std::ranges::move(manifest_.buffers.scratch(bindings), std::back_inserter(all));
    return find_mismatch(manifest_.arguments, *kernel, all, bindings);
  }

  Audit audit(const Case& test) const override {
    const std::optional<ModuleKernel> kernel =
        domain_.build(domain_.bind(test, buffers(test))).kernel;
    return {true, kernel ? "the arguments fit " + declaration_of(*kernel)
                         : "the manifest is well formed"};
  }

 private:
  const ManifestDomain& domain_;
  const Manifest& manifest_;
};

}  // namespace

std::shared_ptr<const Subject> manifest_subject(Manifest manifest) {
  return std::make_shared<ManifestSubject>(std::make_shared<ManifestDomain>(std::move(manifest)));
}

}  // namespace assay
