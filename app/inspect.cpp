// The commands that run no kernel.

#include "app/backend_set.h"
#include "app/commands.h"
#include "app/workload.h"
#include "bench/peer.h"
#include "core/base/error.h"
#include "core/codegen/compile.h"
#include "core/kernel/print.h"
#include "properties/catalog_subject.h"

namespace assay {
namespace {

std::string describe_sizes(const Subject& subject) {
  const Domain domain = *subject.domain({});
  std::string text;
  for (const SizeSpec& spec : subject.op().sizes) {
    const SizeRange& range = domain.at(spec.name);
    if (range.max == spec.max()) continue;
    text += fmt::format("{}{}{}{}", text.empty() ? "" : " ", spec.name,
                        range.min == range.max ? "=" : "<=", range.max);
  }
  return text.empty() ? "any" : text;
}

TableRow describe_subject(const Subject& subject) {
  TableRow row{subject.target(), subject.op().name, std::string(name_of(subject.dtype()))};
  const auto* listed = dynamic_cast<const CatalogSubject*>(&subject);
  if (!subject.knobs().empty()) {
    row.insert(row.end(), {"sweep", "any", "any"});
  } else if (!listed) {
    row.insert(row.end(), {"other", describe_sizes(subject), ""});
  } else {
    const std::shared_ptr<const Entry> entry = listed->entry();
    const std::optional<Launch>& launch = entry->descriptor.specialization.launch;
    row.insert(row.end(), {launch ? "fixed" : "family", describe_sizes(subject),
                           launch ? to_string(*launch)
                                  : "block " + to_string(entry->program.kernel().launch.block)});
  }
  return row;
}

TableRow probe(std::string name, const std::function<std::string()>& describe) {
  try {
    return {name, "present", describe()};
  } catch (const Unavailable& error) {
    return {std::move(name), "absent", error.what()};
  }
}

}  // namespace

Listing list_command(const Context& context) {
  Listing listing{"entries", {"target", "op", "dtype", "kind", "sizes", "launch"}};
  for (const auto& subject : Workload::from(context.options, context.known).subjects) {
    listing.rows.push_back(describe_subject(*subject));
  }
  return listing;
}

Listing doctor_command() {
  const auto describe_peer = [] {
    require_peers();
    return "Eigen f32 on cpu";
  };
  return {"components",
          {"name", "status", "detail"},
          {probe("sim",
                 [] { return BackendSet({"sim"}).start_report("").backends.front().description; }),
           probe("cpu", [] { return open_cpu_device()->description(); }),
           probe("cuda", [] { return open_cuda_device()->description(); }),
           probe("peers", describe_peer)}};
}

std::string emit_command(const Context& context) {
  const Options& options = context.options;
  const std::string own_backend = options.format == "llvm" ? "cpu" : "cuda";
  const std::string backend = options.backends.empty() ? own_backend : options.backends.front();
  if (options.backends.size() > 1 ||
      (backend != "cuda" && (backend != "cpu" || options.format == "ptx"))) {
    throw InputError("emit takes one back end: cuda, or cpu for ir and llvm");
  }
  const auto subject = Workload::from(options, context.known)
                           .single(backend == "cpu" ? Processor::cpu : Processor::gpu);
  const auto* listed = dynamic_cast<const CatalogSubject*>(subject.get());
  if (!listed) throw InputError("{} is not written in the kernel IR", subject->target());
  const std::shared_ptr<const Entry> entry = listed->entry();
  const ir::Kernel& kernel = entry->program.kernel();
  if (options.format == "ir") return ir::to_string(kernel);
  if (options.format == "ptx") return codegen::compile_to_ptx(kernel);
  return backend == "cpu" ? codegen::print_cpu_llvm(kernel) : codegen::print_cuda_llvm(kernel);
}

}  // namespace assay
