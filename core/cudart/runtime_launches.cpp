// Kernels, and their launches.

#include <algorithm>

#include "core/cudart/runtime.h"
#include "core/sim/ptx/grid.h"

namespace assay::cudart {

KernelInfo Runtime::handle(const FindKernel& request) {
  const std::shared_ptr<const Module::Kernel> own = module_of(request.image)->kernel(request.name);
  if (!own) throw Refusal(Status::not_found);
  KernelInfo info = own->info;
  info.handle = new_handle();
  kernels_[info.handle] = {own, info.resources.most_dynamic_shared};
  return info;
}

Nothing Runtime::handle(const AllowSharedMemory& request) {
  Kernel& kernel = kernels_.at(request.kernel);
  const int64_t room =
      machine_.architecture.most_shared() - kernel.own->info.resources.static_shared;
  if (request.dynamic_bytes < 0 || request.dynamic_bytes > room)
    throw Refusal(Status::invalid_value);
  kernel.most_dynamic_shared = request.dynamic_bytes;
  return {};
}

void Runtime::check_launch(const Kernel& kernel, const LaunchKernel& request) {
  const Launch& launch = request.shape.launch;
  const KernelInfo::Resources& resources = kernel.own->info.resources;
  const sim::Architecture& gpu = machine_.architecture;
  const auto fail = [&](Status status, std::string_view why) {
    excuse_arguments(request);
    refuse(status, {FindingKind::invalid_launch, "the launch of {}{} fails: {}", kernel.own->name,
                    place_, why});
  };
  try {
    assay::check_launch({launch.grid, launch.block});
    if (kernel.own->code) ptx::check_directives(kernel.own->code->plain, launch.block);
  } catch (const LaunchError& error) {
    fail(Status::invalid_value, error.what());
  }
  try {
    if (kernel.own->code)
      ptx::cluster_for(kernel.own->code->plain, launch.grid, request.shape.attributes, gpu);
  } catch (const LaunchError& error) {
    fail(Status::invalid_cluster_size, error.what());
  }
  if (launch.shared_bytes < 0 || launch.shared_bytes > kernel.most_dynamic_shared) {
    const int64_t most = gpu.most_shared() - resources.static_shared;
    fail(Status::invalid_value,
         fmt::format("it asks for {} bytes of dynamic shared memory, and may have {}; {}",
                     static_cast<uint64_t>(launch.shared_bytes), kernel.most_dynamic_shared,
                     launch.shared_bytes >= 0 && launch.shared_bytes <= most
                         ? "raise that with cudaFuncAttributeMaxDynamicSharedMemorySize"
                         : fmt::format("sm_{} can give it at most {}", gpu.capability, most)));
  }
  const int64_t threads = launch.block.count();
  if (threads > resources.most_threads) {
    fail(Status::out_of_resources,
         fmt::format("each thread needs {} registers, so a block can have {} threads, and not {}",
                     resources.registers, resources.most_threads, threads));
  }
  const int64_t resident =
      gpu.processors * gpu.resident_blocks(threads, resources.static_shared + launch.shared_bytes,
                                           resources.registers);
  if (request.shape.attributes.is_cooperative && launch.grid.count() > resident) {
    fail(Status::cooperative_too_large,
         fmt::format("it is cooperative, and only {} of its {} blocks fit on the {} at once",
                     resident, launch.grid.count(), gpu.card.data()));
  }
}

Nothing Runtime::handle(const CheckTensorMap& request) {
  const sim::TensorMap& map = request.map;
  if (const int capability = machine_.architecture.capability; capability < 90) {
    refuse(Status::not_supported,
           {FindingKind::invalid_launch, "{} fails: sm_{} has no tensor maps", call(), capability});
  }
  if (const auto feature = map.find_unsupported()) throw ptx::Unsupported(call(), *feature);
  if (const auto flaw = map.find_flaw())
    refuse(Status::invalid_value, {FindingKind::invalid_launch, "{} fails: {}", call(), *flaw});
  return {};
}

// What a kernel was kept from writing would otherwise be reported again, wherever it is next read.
void Runtime::excuse_arguments(const LaunchKernel& request) {
  for (const uint64_t word : request.words) {
    if (sim::ShadowBuffer* buffer = machine_.resolve(word).buffer) buffer->excuse_undefined();
  }
}

Nothing Runtime::handle(const LaunchKernel& request) {
  const auto found = kernels_.find(request.kernel);
  if (found == kernels_.end()) {
    refuse(Status::invalid_handle,
           {FindingKind::invalid_launch, "{} is given what is not a kernel, or no configuration",
            call()});
  }
  require_stream(request.stream);
  start_kernel(found->second, request);
  return {};
}

void Runtime::launch(const std::shared_ptr<const Module::Kernel>& kernel,
                     const LaunchKernel& request, std::string place) {
  // What it costs to get from Python to here, in steps of the simulator.
  constexpr int64_t kStepsToLaunch = 5'000;
  machine_.steps += kStepsToLaunch;
  place_ = std::move(place);
  const int64_t room = machine_.architecture.most_shared() - kernel->info.resources.static_shared;
  try {
    if (start_kernel({kernel, room}, request)) return;
  } catch (const Refusal&) {
    return;
  } catch (const sim::Abandoned&) {
    if (!gpu_.has_large_task()) throw;
  } catch (const sim::Fault& fault) {
    // At that size a sound block may well take longer than a sample can.
    if (!gpu_.has_large_task() || fault.kind() != FindingKind::timeout) throw;
  }
  gpu_.give_up_values();
  try {
    gpu_.probe_ptx(kernel->code, request.shape.launch, request.words, request.shape.attributes);
  } catch (const sim::Fault& fault) {
    report(fault, context_of(*kernel));
  }
}

bool Runtime::start_kernel(const Kernel& loaded, const LaunchKernel& request) {
  check_launch(loaded, request);
  const Module::Kernel& kernel = *loaded.own;
  if (kernel.error) std::rethrow_exception(kernel.error);
  ++launches_;
  // After a sample of blocks, the later launches can still be found to be invalid.
  if (!gpu_.begin_work(false)) return false;

  const Clock after = order_.ahead_of(request.stream);
  const Clock after_early = order_.ahead_of_early_start(request.stream);
  const auto work =
      enqueue(request.stream,
              {.description = fmt::format("the kernel {} launched{}", kernel.name, place_),
               .has_system_scope = kernel.has_system_scope},
              kernel.triggers_dependents);
  for (const size_t word : kernel.arrays_of_numbers) {
    if (const sim::ShadowBuffer* buffer = machine_.resolve(request.words.at(word)).buffer)
      arrays_of_numbers_.insert(buffer->id());
  }
  run_kernel(kernel, request);
  if (on_progress) on_progress("");
  printed_ += machine_.printed;
  // All are compared before any is logged, as a kernel does not race with itself here.
  std::vector<std::pair<sim::ShadowBuffer*, sim::Accesses>> all;
  for (sim::ShadowBuffer* buffer : machine_.reached()) {
    for (sim::Accesses& accesses : buffer->take_accesses()) {
      report_races(*work, accesses.is_early ? after_early : after, buffer, accesses);
      all.emplace_back(buffer, std::move(accesses));
    }
  }
  for (auto& [buffer, accesses] : all) {
    write_back(*buffer, accesses);
    if (is_write(accesses.access)) watch_unwritten(*buffer);
    log_.add(buffer->id(), {work, std::move(accesses)});
  }
  return true;
}

std::string Runtime::context_of(const Module::Kernel& kernel) const {
  return fmt::format("; in the kernel {}{}{}", kernel.name, place_.empty() ? "" : ", launched",
                     place_);
}

void Runtime::run_kernel(const Module::Kernel& kernel, const LaunchKernel& request) {
  const Launch& launch = request.shape.launch;
  const std::string context = context_of(kernel);
  bool is_cut_short = false;
  const auto report_all = [&](const std::vector<sim::Fault>& faults) {
    for (const sim::Fault& fault : faults) {
      const bool may_be_idiom =
          kernel.hides_idioms && fault.kind() == FindingKind::uninitialized_read;
      is_cut_short = is_cut_short || may_be_idiom || fault.halt() != sim::Halt::none;
      if (may_be_idiom) {
        leave_undecided(
            fmt::format("{}{}; that may be CUB's own idiom: build with -lineinfo to tell",
                        fault.what(), context));
      } else {
        report(fault, context);
      }
    }
  };
  const auto show = [&](int64_t blocks) {
    if (on_progress)
      on_progress(fmt::format("launch {}, {}: {} of {} blocks", launches_, kernel.name, blocks,
                              launch.grid.count()));
  };
  try {
    gpu_.launch_ptx(kernel.code, launch, request.words, request.shape.attributes, show);
    report_all(machine_.review.faults.take());
  } catch (const sim::Fault& fault) {
    report_all(machine_.review.faults.take());
    const auto is_on_host = [&](const sim::ShadowBuffer* one) {
      return on_host_.contains(one->id());
    };
    if (fault.kind() == FindingKind::timeout && std::ranges::any_of(machine_.reached(), is_on_host))
      throw Unavailable(
          "{}{} may be waiting for the host, which the simulator does not run meanwhile",
          kernel.name, place_);
    report_all({fault});
    is_cut_short = true;
  } catch (const Error&) {
    report_all(machine_.review.faults.take());
    throw;
  }
  if (is_cut_short) excuse_arguments(request);
}

}  // namespace assay::cudart
