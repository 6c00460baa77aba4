#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/cudart/build.h"
#include "core/device/toolkit/source_numbers.h"
#include "core/device/toolkit/user_code.h"
#include "python/engine/simulation.h"

namespace assay::python {
namespace {

using Paths = std::vector<std::filesystem::path>;
using Flags = std::vector<std::string>;

/// The numbers in the files and in the user's headers, and a digest of their text.
std::pair<std::set<int64_t>, std::string> read_sources(const Paths& files, const Flags& options) {
  constexpr int kLimitMib = 64;
  std::set<int64_t> numbers;
  std::string all;
  for (const std::filesystem::path& file : files) {
    for (const std::string& text : read_user_code(file, read_text(file, kLimitMib), options)) {
      numbers.merge(numbers_in_source(text));
      all += text;
    }
  }
  for (const std::string& option : options) {
    if (option.starts_with("-D")) numbers.merge(numbers_in_source(option));
    all += option;
  }
  return {numbers, digest(all)};
}

/// As the module `struct` of Python names a type. It is empty for one that cannot be passed.
std::string format_of(const KernelParameter& parameter) {
  if (parameter.may_be(KernelParameter::pointer)) return "P";
  if (parameter.may_be(KernelParameter::real)) return parameter.bytes == 4 ? "f" : "d";
  if (parameter.type == "bool") return "?";
  if (!parameter.may_be(KernelParameter::integer)) return "";
  const std::string_view letters = parameter.may_be_unsigned ? "BHIQ" : "bhiq";
  return {letters[std::countr_zero(static_cast<uint64_t>(parameter.bytes))]};
}

/// A type's spelling and its format, and the name of its parameter.
using Typed = std::tuple<std::string, std::string, std::string>;

/// For each function, its result and then its parameters.
Named<std::vector<Typed>> describe_functions(const cudart::Build& build) {
  Named<std::vector<Typed>> all;
  for (const auto& [name, parameters, result, names] : build.functions()) {
    std::vector<Typed>& own = all[name] = {{result.type, format_of(result), ""}};
    for (size_t i = 0; i < parameters.size(); ++i)
      own.emplace_back(parameters[i].type, format_of(parameters[i]),
                       i < names.size() ? names[i] : "");
  }
  return all;
}

}  // namespace

void bind_builds(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  // Python only hands one on.
  const nb::class_<cudart::Program> program(module, "Program");
  nb::class_<cudart::Build>(module, "Build")
      .def(nb::new_([](Paths files, Flags options, int capability) {
        const nb::gil_scoped_release unlocked;
        return cudart::Build({std::move(files), std::move(options), capability, true});
      }))
      .def("functions", &describe_functions)
      .def("for_simulator", &cudart::Build::for_simulator, Unlocked())
      .def("for_gpu", &cudart::Build::for_gpu, Unlocked());
  module.def("read_sources", &read_sources);
  module.def("capability_of", [](const std::optional<std::string>& name) {
    return (name ? sim::Architecture::named(*name) : cudart::usual_architecture()).capability;
  });
}

}  // namespace assay::python
