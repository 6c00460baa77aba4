// The commands that list things.

#include "app/commands/commands.h"
#include "app/workload/device_set.h"
#include "app/workload/workload.h"
#include "bench/peer.h"
#include "core/base/error.h"
#include "core/codegen/compiler.h"
#include "core/device/toolkit/nvcc_driver.h"
#include "core/device/toolkit/nvrtc.h"

namespace assay {
namespace {

std::string describe_sizes(const Subject& subject) {
  const SizeRanges domain = *subject.ranges({});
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
  const SubjectInfo& info = subject.info();
  if (!subject.knobs().empty() && !subject.domain().is_stated()) {
    row.insert(row.end(), {info.kind, "any", "any"});
  } else if (!info.instance) {
    row.insert(row.end(), {info.kind, describe_sizes(subject), ""});
  } else {
    const Entry entry = make_entry(*info.instance);
    const std::optional<Launch>& launch = entry.descriptor.specialization.launch;
    row.insert(row.end(), {launch ? "fixed" : "family", describe_sizes(subject),
                           launch ? to_string(*launch)
                                  : "block " + to_string(entry.program.kernel().launch.block)});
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
  const Workload workload = Workload::from(context.options, context.known);
  workload.refuse_random_programs();
  for (const auto& subject : workload.subjects) {
    listing.rows.push_back(describe_subject(*subject));
  }
  return listing;
}

Listing doctor_command() {
  Listing listing{
      "components",
      {"name", "status", "detail"},
      {probe("sim",
             [] { return DeviceSet({"sim"}).start_report("").backends.front().description; }),
       probe("cpu", [] { return open_cpu_device(&llvm_compiler())->description(); }),
       probe("cuda", [] { return open_cuda_device()->description(); }),
       probe("nvrtc", describe_nvrtc), probe("nvcc", [] { return Nvcc::get().describe(); })}};
  for (const PeerLibrary& library : kPeerLibraries)
    listing.rows.push_back(probe(library.name, [&] { return describe_peer(library); }));
  return listing;
}

}  // namespace assay
