#include "properties/outside/manifest.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/base/integer.h"
#include "core/base/text.h"
#include "core/runtime/device.h"

namespace assay {
namespace {

constexpr int64_t kManifestVersion = 1;
constexpr int kLongestTimeout = 86400;

/// Reads what follows from the domain, in the order of its members' calls.
class ManifestReader {
 public:
  ManifestReader(const Setting& root, Manifest& manifest)
      : root_(root),
        manifest_(manifest),
        usage_(manifest.usage),
        names_(manifest.constraints.names()),
        buffers_(manifest.specification->buffers(manifest.witness.sizes)) {
    for (const PlanBuffer& buffer : buffers_) {
      if (buffer.shape.size() > 1 && std::ranges::count(names_, stride_name(buffer.name)) == 0)
        names_.push_back(stride_name(buffer.name));
    }
  }

  void read_code() {
    manifest_.source = OutsideSource::read(root_, names_);
    const Setting& args = root_.at("args");
    const std::vector<ScalarSpec>& scalars = manifest_.specification->signature().scalars;
    for (const Setting& item : args.items())
      manifest_.arguments.push_back(Argument::read(item, buffers_, scalars, names_));
    for (const PlanBuffer& buffer : buffers_) {
      if (!is_passed(buffer.name)) args.fail("args lacks the buffer {}", buffer.name);
      const auto has_stride = [&](const Argument& argument) {
        return argument.expression && argument.expression->uses(stride_name(buffer.name));
      };
      if (std::ranges::any_of(manifest_.arguments, has_stride)) usage_.strided.insert(buffer.name);
    }
    for (const ScalarSpec& scalar : scalars) {
      if (!is_passed(scalar.name) && !usage_.scalars.contains(scalar.name))
        args.fail(
            "args lacks the scalar {0}; if the kernel has its value built in, give that in "
            "[domain], as {0} = {1}",
            scalar.name, scalar.default_value.value_or(1));
    }
  }

  void read_launch() {
    if (manifest_.source.kind == OutsideSource::library) {
      // A library launches its own kernels, so a launch given beside it means nothing.
      usage_.outside_on = is_passed("stream") ? Processor::gpu : Processor::cpu;
      return;
    }
    usage_.outside_on = Processor::gpu;
    usage_.has_ptx = manifest_.source.kind != OutsideSource::cubin;
    manifest_.grid = extents("grid");
    manifest_.block = extents("block");
    manifest_.shared_bytes = expression("shared_bytes");
  }

  void read_promises() {
    usage_.has_tame_values = choice("values", {"any", "finite"}) == 1;
    usage_.has_indices_in_range = choice("indices", {"any", "in_range"}) == 1;
    if (usage_.has_indices_in_range)
      rule_out_empty_tables(manifest_.specification->signature(), manifest_.constraints.sizes);
    manifest_.contract.accuracy = static_cast<Accuracy>(
        choice("accuracy", {kAccuracyNames.names.begin(), kAccuracyNames.names.end()}));
    manifest_.contract.propagates_nan = choice("nan", {"ignore", "propagate"}) == 1;
    manifest_.contract.has_two_pass_variance = choice("variance", {"any", "two_pass"}) == 1;
    manifest_.sum_depth = expression("sum_depth");
    if (const Setting* alignment = root_.find("alignment")) {
      usage_.alignment = alignment->integer();
      if (!is_power_of_two(usage_.alignment) || usage_.alignment > kDeviceAlignment)
        alignment->fail("alignment must be a power of two, up to {}", kDeviceAlignment);
    }
    if (const Setting* timeout = root_.find("timeout")) {
      usage_.time_limit = timeout->number();
      if (!(*usage_.time_limit > 0) || *usage_.time_limit > kLongestTimeout)
        timeout->fail("timeout must be a number of seconds above 0, up to {}", kLongestTimeout);
    }
    if (const Setting* pair = root_.find("in_place")) read_in_place(*pair);
  }

  /// A misspelt or misplaced key would otherwise pass for a knob, and have no effect.
  void refuse_unused_knobs() const {
    std::vector<Expression> all = manifest_.constraints.required;
    const auto add = [&](const std::vector<Expression>& more) {
      all.insert(all.end(), more.begin(), more.end());
    };
    add(manifest_.source.entry.holes());
    for (const auto& define : manifest_.source.defines) add(define.second.holes());
    for (const Argument& argument : manifest_.arguments) {
      if (argument.expression) all.push_back(*argument.expression);
    }
    for (const char* key : {"grid", "block", "shared_bytes", "sum_depth"}) {
      const Setting* setting = root_.find(key);
      for (const Setting& item : setting ? setting->items() : std::vector<Setting>{})
        all.emplace_back(item.spelling(), item.origin, names_);
    }
    for (const Knob& knob : manifest_.constraints.knobs) {
      if (std::ranges::any_of(all, [&](const Expression& one) { return one.uses(knob.name); }))
        continue;
      const Setting& entry = root_.at("domain").at(knob.name);
      if (std::ranges::count(manifest_keys(), knob.name) > 0)
        entry.fail("{} belongs above [domain]", knob.name);
      entry.fail(
          "{0} is neither a size nor a scalar, and no expression uses it as a knob; to make it a "
          "macro, add defines = {{ {0} = \"{0}\" }}",
          knob.name);
    }
  }

 private:
  bool is_passed(std::string_view name) const {
    return find_named(manifest_.arguments, name) != nullptr;
  }

  size_t choice(std::string_view key, const std::vector<std::string>& words) const {
    const Setting* setting = root_.find(key);
    return setting ? setting->one_of(words) : 0;
  }

  std::optional<Expression> expression(std::string_view key) const {
    const Setting* setting = root_.find(key);
    if (!setting) return std::nullopt;
    return Expression(setting->spelling(), setting->origin, names_);
  }

  std::vector<Expression> extents(std::string_view key) const {
    std::vector<Expression> all;
    for (const Setting& item : root_.at(key).items())
      all.emplace_back(item.spelling(), item.origin, names_);
    if (all.empty() || all.size() > 3) root_.at(key).fail("{} has one to three extents", key);
    return all;
  }

  void read_in_place(const Setting& pair) {
    std::vector<const PlanBuffer*> both;
    for (const Setting& item : pair.items()) {
      if (!item.is<std::string>())
        pair.fail(R"(in_place is one pair of names, as in ["dst", "src"])");
      both.push_back(find_named(buffers_, item.text()));
      if (!both.back()) item.fail("there is no buffer named '{}'", item.text());
    }
    if (both.size() == 2 && both[0]->role == BufferRole::input) std::swap(both[0], both[1]);
    if (both.size() != 2 || both[0]->role != BufferRole::output ||
        both[1]->role != BufferRole::input)
      pair.fail("in_place names one output and one input");
    if (both[0]->dtype != both[1]->dtype || both[0]->shape.size() != both[1]->shape.size())
      pair.fail("{} and {} differ in dtype or rank, so they cannot be one buffer", both[0]->name,
                both[1]->name);
    usage_.in_place = {both[0]->name, both[1]->name};
  }

  const Setting& root_;
  Manifest& manifest_;
  Usage& usage_;
  std::vector<std::string> names_;
  std::vector<PlanBuffer> buffers_;
};

/// All that it says, without the comments and the layout of its file.
std::string spelled_out(const Setting& setting) {
  std::string text = setting.name + "=";
  if (setting.is<std::string>() || setting.is<int64_t>() || setting.is<double>())
    text += setting.spelling();
  for (const Setting& child : setting.children) text += spelled_out(child);
  return text + ";";
}

}  // namespace

const std::vector<std::string>& manifest_keys() {
  static const std::vector<std::string> keys{
      "op",        "program",  "dtype",        "source",   "entry",     "args",
      "grid",      "block",    "shared_bytes", "require",  "values",    "indices",
      "alignment", "accuracy", "nan",          "variance", "sum_depth", "defines",
      "include",   "options",  "in_place",     "timeout",  "version",   "domain"};
  return keys;
}

bool is_manifest_file(const std::filesystem::path& path) {
  return lower_case(path.extension().string()) == ".toml";
}

Manifest read_manifest(const std::filesystem::path& file) {
  const Setting root = Setting::read(file, "the manifest", kManifestVersion);
  root.allow_only(manifest_keys());
  Manifest manifest{.file = file};
  constexpr std::array kStorage{DType::f32, DType::f16, DType::bf16};
  manifest.dtype = kStorage.at(root.at("dtype").one_of({"f32", "f16", "bf16"}));
  read_domain(root, manifest);
  ManifestReader reader(root, manifest);
  reader.read_code();
  reader.read_launch();
  reader.read_promises();
  reader.refuse_unused_knobs();
  if (const std::string text = manifest.source.digest_of_text(); !text.empty())
    manifest.source_digest = digest(text + spelled_out(root));
  return manifest;
}

}  // namespace assay
