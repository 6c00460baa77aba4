#include "properties/subjects/manifest/manifest.h"

#include <algorithm>

#include "core/base/util/hash.h"
#include "core/base/util/text.h"
#include "core/device/device.h"
#include "properties/subjects/promises.h"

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
        buffers_(manifest.reference->buffers(manifest.witness.sizes)) {
    for (const BufferDesc& buffer : buffers_) {
      if (buffer.shape.size() > 1 && std::ranges::count(names_, stride_name(buffer.name)) == 0)
        names_.push_back(stride_name(buffer.name));
    }
  }

  void read_buffers() {
    const std::optional<Setting> table = root_.find("buffers");
    manifest_.buffers =
        BufferTable(table ? *table : Setting::empty_table("[buffers]", root_.origin), buffers_,
                    manifest_.reference->dtype(), manifest_.constraints.names());
    const Bindings bindings =
        manifest_.constraints.bind(manifest_.witness.knobs, manifest_.witness.sizes);
    manifest_.buffers.lay_out(bindings, buffers_);
    try {
      std::ranges::move(manifest_.buffers.scratch(bindings), std::back_inserter(buffers_));
    } catch (const LaunchError& error) {
      throw InputError("{}", error.what());
    }
  }

  void read_code() {
    manifest_.source = ManifestSource::read(root_, names_);
    const Setting args = root_.at("args");
    const std::vector<ScalarSpec>& scalars = manifest_.reference->signature().scalars;
    for (const Setting& item : args.items())
      manifest_.arguments.push_back(Argument::read(item, buffers_, scalars, names_));
    for (const BufferDesc& buffer : buffers_) {
      const std::string partner = manifest_.buffers.partner_of(buffer.name);
      if (!is_passed(buffer.name) && !is_passed(partner))
        args.fail("args lacks the buffer {}", buffer.name);
      const bool has_own_rows = !buffer.overwrites && !manifest_.buffers.has_strides(buffer.name);
      if (has_own_rows && (is_stride_passed(buffer.name) || is_stride_passed(partner)))
        usage_.strided.insert(buffer.name);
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
    const bool is_library = manifest_.source.kind == ManifestSource::library;
    Usage usage = Usage::of_compiled_code(is_library && !is_passed("stream") ? Processor::cpu
                                                                             : Processor::gpu);
    usage.can_be_simulated = !is_library && manifest_.source.kind != ManifestSource::cubin;
    usage.needs_isolation = true;
    usage.scalars = std::move(usage_.scalars);
    usage.strided = std::move(usage_.strided);
    usage.capability = manifest_.source.capability;
    usage_ = std::move(usage);
    // A library launches its own kernels, so a launch that is given beside it means nothing.
    if (is_library) return;
    if (manifest_.source.is_launcher) {
      usage_.has_own_launches = true;
      if (const std::optional<Setting> bytes = root_.find("shared_bytes"))
        bytes->fail("shared_bytes is for a kernel, which needs a grid and a block too");
      return;
    }
    manifest_.grid = extents("grid");
    manifest_.block = extents("block");
    manifest_.shared_bytes = expression("shared_bytes");
  }

  void read_promises() {
    assay::read_promises([&](const char* key, auto& words) { return choice(key, words); }, usage_,
                         manifest_.contract);
    if (usage_.has_indices_in_range)
      rule_out_empty_tables(manifest_.reference->signature(), manifest_.constraints.sizes);
    manifest_.sum_depth = expression("sum_depth");
    if (const std::optional<Setting> alignment = root_.find("alignment")) {
      usage_.alignment = alignment->integer();
      if (const auto fault = find_fault_in_alignment(usage_.alignment))
        alignment->fail("{}", *fault);
    }
    if (const std::optional<Setting> timeout = root_.find("timeout")) {
      usage_.time_limit = timeout->number();
      if (!(*usage_.time_limit > 0) || *usage_.time_limit > kLongestTimeout)
        timeout->fail("timeout must be a number of seconds above 0, up to {}", kLongestTimeout);
    }
    if (const std::optional<Setting> pair = root_.find("in_place")) read_in_place(*pair);
  }

  /// A misspelt or misplaced key would otherwise pass for a knob, and have no effect.
  void refuse_unused_knobs() const {
    std::vector<Expression> all = manifest_.constraints.required;
    const auto add = [&](const std::vector<Expression>& more) {
      all.insert(all.end(), more.begin(), more.end());
    };
    add(manifest_.source.entry.holes());
    add(manifest_.buffers.expressions());
    for (const auto& define : manifest_.source.defines) add(define.second.holes());
    for (const Argument& argument : manifest_.arguments) {
      if (argument.expression) all.push_back(*argument.expression);
    }
    for (const char* key : {"grid", "block", "shared_bytes", "sum_depth"}) {
      const std::optional<Setting> setting = root_.find(key);
      for (const Setting& item : setting ? setting->items() : std::vector<Setting>{})
        all.emplace_back(item.spelling(), item.origin, names_);
    }
    for (const Knob& knob : manifest_.constraints.knobs) {
      if (std::ranges::any_of(all, [&](const Expression& one) { return one.uses(knob.name); }))
        continue;
      const Setting entry = root_.at("domain").at(knob.name);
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

  bool is_stride_passed(const std::string& buffer) const {
    return std::ranges::any_of(manifest_.arguments, [&](const Argument& argument) {
      return argument.expression && argument.expression->uses(stride_name(buffer));
    });
  }

  size_t choice(std::string_view key, const std::vector<std::string>& words) const {
    const std::optional<Setting> setting = root_.find(key);
    return setting ? setting->one_of(words) : 0;
  }

  std::optional<Expression> expression(std::string_view key) const {
    const std::optional<Setting> setting = root_.find(key);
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
    std::vector<const BufferDesc*> both;
    for (const Setting& item : pair.items()) {
      if (!item.is_text()) pair.fail(R"(in_place is one pair of names, as in ["dst", "src"])");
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
    for (const BufferDesc* buffer : both) {
      if (buffer->preset || !buffer->strides.empty() ||
          manifest_.buffers.partner_of(buffer->name) != buffer->name)
        pair.fail("[buffers] gives {} a layout of its own, so it cannot be tried in place",
                  buffer->name);
    }
    usage_.in_place = {both[0]->name, both[1]->name};
  }

  const Setting& root_;
  Manifest& manifest_;
  Usage& usage_;
  std::vector<std::string> names_;
  std::vector<BufferDesc> buffers_;
};

/// The path from the working folder if the file lies in there, so that a history knows the manifest
/// however it was typed.
std::string target_for(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::path inner =
      absolute(file, ignored)
          .lexically_normal()
          .lexically_relative(std::filesystem::current_path(ignored));
  return inner.empty() || *inner.begin() == ".." ? file.lexically_normal() : inner;
}

}  // namespace

const std::vector<std::string>& manifest_keys() {
  static const std::vector<std::string> keys{
      "op",      "program",      "dtype",     "source",  "entry",         "args",        "grid",
      "block",   "shared_bytes", "require",   "values",  "indices",       "alignment",   "accuracy",
      "nan",     "variance",     "sum_depth", "defines", "include",       "options",     "in_place",
      "timeout", "version",      "domain",    "buffers", "intermediates", "accumulator", "arch"};
  return keys;
}

bool is_manifest_file(const std::filesystem::path& path) {
  return lower_case(path.extension().string()) == ".toml";
}

Manifest read_manifest(const std::filesystem::path& file) {
  const Setting root = Setting::read(file, "the manifest", kManifestVersion);
  root.allow_only(manifest_keys());
  Manifest manifest{.file = file, .target = target_for(file)};
  constexpr std::array kStorage{DType::f32, DType::f16, DType::bf16};
  const Storage storage{kStorage.at(root.at("dtype").one_of({"f32", "f16", "bf16"})),
                        BufferTable::read_dtypes(root.find("buffers"))};
  read_domain(root, storage, manifest);
  ManifestReader reader(root, manifest);
  reader.read_buffers();
  reader.read_code();
  reader.read_launch();
  reader.read_promises();
  reader.refuse_unused_knobs();
  if (const std::string text = manifest.source.digest_of_text(); !text.empty())
    manifest.source_digest = digest(text + root.spelled_out());
  return manifest;
}

}  // namespace assay
