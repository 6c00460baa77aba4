#include <elf.h>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/device/toolkit/kernel_signature.h"
#include "core/sim/ptx/decode.h"
#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

/// The simulator indexes with these unchecked.
void check_references(const ptx::Code& code) {
  for (const ptx::Routine& routine : code.routines) {
    const auto is_register = [&](ptx::Ref ref) {
      return ref >= 0 && ref < std::ssize(routine.registers);
    };
    const auto is_value = [&](ptx::Ref ref) {
      return ref < 0 ? ~ref < std::ssize(code.constants) : is_register(ref);
    };
    const auto is_op = [&](int index) { return index >= 0 && index < std::ssize(routine.ops); };
    require(std::ranges::all_of(routine.parameters, is_value), "a parameter is nowhere");
    require(std::ranges::all_of(routine.results, is_register), "a function's result is nowhere");
    for (const ptx::Op& op : routine.ops) {
      require(std::ranges::all_of(op.results, is_register), "a result is no register");
      require(std::ranges::all_of(op.sources, is_value), "a source is nowhere");
      require(!op.guard || is_register(*op.guard), "a guard is no register");
      require(std::cmp_less(op.site, code.sites.size()), "an op has no site");
      const auto* branch = std::get_if<ptx::Branch>(&op.operation);
      require(branch == nullptr || std::ranges::all_of(branch->targets, is_op),
              "a branch leads nowhere");
    }
  }
}

void read_module(std::string_view input) {
  if (input.starts_with(ELFMAG)) {
    kernels_in_cubin(input);
    return;
  }
  const std::vector<ModuleKernel> kernels = kernels_in_ptx(input);
  const ptx::Module module = ptx::parse(input, "k.ptx");
  for (const ModuleKernel& kernel : kernels) {
    const auto [plain, fused] = ptx::Kernel::from(module, kernel.symbol);
    check_references(plain);
    if (fused) check_references(*fused);
  }
}

template <class Record>
std::string bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

/// With one kernel, which takes a pointer.
std::string small_cubin() {
  using namespace std::string_literals;
  const std::string name = ".nv.info._Z1kPf\0"s;
  const std::string attribute = "\4\x17\x0c\0\0\0\0\0\0\0\0\0\0\0\x20\0"s;
  constexpr size_t kContents = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Shdr);
  return bytes_of(Elf64_Ehdr{.e_ident = ELFMAG,
                             .e_machine = EM_CUDA,
                             .e_shoff = sizeof(Elf64_Ehdr),
                             .e_shnum = 2}) +
         bytes_of(Elf64_Shdr{.sh_name = 1, .sh_offset = kContents, .sh_size = name.size()}) +
         bytes_of(Elf64_Shdr{.sh_offset = kContents + name.size(), .sh_size = attribute.size()}) +
         name + attribute;
}

}  // namespace

Harness ptx_harness() {
  std::vector<std::string> seeds = files_in("properties/tests/parsers", ".ptx");
  // Each line of instructions.txt in a kernel of its own, so that a mutation is likely to hit it.
  const std::string lines = files_in("properties/tests/parsers", ".txt").at(0);
  for (const std::string_view line : split(trimmed(lines), '\n')) {
    seeds.push_back(
        fmt::format(".version 8.1 .target sm_90 .address_size 64 .entry k() {{ "
                    ".reg .b16 h; .reg .b32 r; .reg .b64 d; .reg .pred p; {} }}",
                    line));
  }
  seeds.push_back(small_cubin());
  return {read_module, seeds};
}

}  // namespace assay::fuzzing
