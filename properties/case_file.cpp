#include "properties/case_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "properties/outside/outside_subject.h"
#include "properties/programs/program_subject.h"
#include "properties/sample.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "assay.case";
constexpr int kFormatVersion = 1;
/// An input up to this size is saved as bytes, which no change to the generators can affect.
constexpr int64_t kMostInlineElements = 4096;
constexpr int64_t kLargestOffset = 65536;
constexpr int64_t kMostRuns = 10000;

Json encode_input(const Input& input, const HostTensor& tensor, bool is_sampled) {
  const auto* recipe = std::get_if<Recipe>(&input);
  if (!recipe || (tensor.size() <= kMostInlineElements && !is_sampled)) {
    return {{"bytes", fmt::format("{:02x}", fmt::join(tensor.bytes(), ""))}};
  }
  Json json{{"recipe",
             {{"version", kRecipeVersion},
              {"pattern", name_of(recipe->pattern)},
              {"level", recipe->level},
              {"period", recipe->period},
              // As text, since many JSON readers round a 64-bit number.
              {"seed", fmt::format("{:016x}", recipe->seed)}}},
            {"hash", digest(tensor.bytes())}};
  if (recipe->is_tame) json["recipe"]["finite"] = true;
  return json;
}

/// A JSON value that knows its path, for errors.
class Field {
 public:
  Field(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  bool has(const std::string& key) const { return json_.contains(key); }
  Field operator[](const std::string& key) const {
    const std::string path = path_.empty() ? key : path_ + "." + key;
    if (!has(key)) throw InputError("'{}' is missing", path);
    return {json_[key], path};
  }
  std::vector<std::string> keys() const {
    if (!json_.is_object()) fail("an object");
    std::vector<std::string> all;
    for (const auto& item : json_.items()) all.push_back(item.key());
    return all;
  }

  std::string text() const {
    if (!json_.is_string()) fail("a string");
    return json_;
  }
  bool flag(const std::string& key) const {
    if (has(key) && !json_[key].is_boolean()) (*this)[key].fail("true or false");
    return has(key) && json_[key].get<bool>();
  }
  double number() const {
    if (!json_.is_number()) fail("a number");
    return json_;
  }
  int64_t integer(int64_t min = 0, int64_t max = std::numeric_limits<int64_t>::max()) const {
    if (!json_.is_number_integer() || json_.get<int64_t>() < min || json_.get<int64_t>() > max) {
      fail(fmt::format("an integer from {} to {}", min, max));
    }
    return json_;
  }
  template <class Word>
  Word hexadecimal(std::string_view digits) const {
    Word word = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), word, 16);
    if (error != std::errc() || end != digits.end()) fail("hexadecimal");
    return word;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InputError("'{}' must be {}", path_, expected);
  }

 private:
  const Json& json_;
  std::string path_;
};

Literal decode_bytes(const Field& field, DType dtype, const Shape& shape) {
  const std::string digits = field.text();
  if (digits.size() % 2 != 0 || std::ssize(digits) / 2 != element_count(shape) * size_of(dtype)) {
    field.fail(fmt::format("two digits for each byte of {}{}", name_of(dtype), shape));
  }
  HostTensor tensor(dtype, shape);
  for (size_t i = 0; i < tensor.bytes().size(); ++i) {
    tensor.bytes()[i] =
        std::byte{field.hexadecimal<uint8_t>(std::string_view(digits).substr(2 * i, 2))};
  }
  return make_literal(std::move(tensor));
}

Input decode_input(const Field& field, DType dtype, const Shape& shape, const Bins& bins) {
  if (field.has("bytes")) return decode_bytes(field["bytes"], dtype, shape);
  const Field source = field["recipe"];
  if (source["version"].integer() != kRecipeVersion)
    source["version"].fail(fmt::to_string(kRecipeVersion));
  const std::optional<Pattern> pattern = parse_pattern(source["pattern"].text());
  if (!pattern) source["pattern"].fail("the name of a pattern");
  const Recipe recipe{*pattern, static_cast<int>(source["level"].integer(-1000, 1000)),
                      static_cast<int>(source["period"].integer(1, 1000)),
                      source["seed"].hexadecimal<uint64_t>(source["seed"].text()),
                      source.flag("finite")};
  if (digest(cook(recipe, dtype, shape, bins).bytes()) != field["hash"].text()) {
    field["hash"].fail("that of the recipe's values: the case has been edited or damaged");
  }
  return recipe;
}

Case decode_test(const Field& root, const Subject& subject) {
  const OpSignature& op = subject.op();
  Case test;
  for (const std::string& name : root["knobs"].keys())
    test.knobs[name] = root["knobs"][name].integer();
  for (const Knob& knob : subject.knobs())
    test.knobs[knob.name] = root["knobs"][knob.name].integer();
  for (const std::string& name : root["sizes"].keys())
    test.sizes[name] = root["sizes"][name].integer();
  for (const std::string& name : root["scalars"].keys()) {
    test.scalars[name] = static_cast<float>(root["scalars"][name].number());
  }
  for (const std::string& name : root["offsets"].keys())
    test.offsets[name] = root["offsets"][name].integer(0, kLargestOffset);
  for (const std::string& name :
       root.has("paddings") ? root["paddings"].keys() : std::vector<std::string>{})
    test.paddings[name] = root["paddings"][name].integer(0, kLargestOffset);
  test.is_in_place = root.flag("in_place");
  test.is_sampled = root.flag("sampled");
  if (root.has("most_blocks")) test.most_blocks = root["most_blocks"].integer();
  if (root.has("runs")) test.runs = root["runs"].integer(1, kMostRuns);
  op.check(test.sizes);
  op.check(test.scalars);
  if (!subject.takes(test) || (test.is_sampled && (test.is_in_place || !test.paddings.empty()))) {
    throw InputError("{} does not take {}", subject.target(), describe(op, test).front());
  }
  const std::vector<PlanBuffer> buffers = subject.buffers(test.sizes);
  for (const auto& [name, offset] : test.offsets) {
    if (!find_named(buffers, name)) throw InputError("{} has no buffer named '{}'", op.name, name);
  }
  for (const BufferSpec& spec : op.buffers) {
    if (!has_contents(spec.role)) continue;
    test.inputs[spec.name] =
        decode_input(root["inputs"][spec.name], spec.dtype(subject.dtype()),
                     cooked_shape(spec, test), Bins::of(op, spec, test.sizes, test.scalars));
  }
  if (const auto broken = subject.find_broken_promise(test))
    throw InputError("{} does not take this case: {}", subject.target(), *broken);
  return test;
}

Json parse(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError("not JSON: {}", message.substr(message.find("] ") + 2));
  }
}

}  // namespace

std::string encode_case(const Subject& subject, const Case& test, const Finding& finding,
                        std::string_view backend, const std::filesystem::path& folder) {
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  Json inputs = Json::object();
  for (const auto& [name, input] : test.inputs)
    inputs[name] = encode_input(input, call.buffer(name), test.is_sampled);
  Json root{{"format", kFormat},
            {"version", kFormatVersion},
            {"target", subject.target()},
            {"finding",
             {{"kind", name_of(finding.kind)}, {"backend", backend}, {"message", finding.message}}},
            {"knobs", test.knobs},
            {"sizes", test.sizes},
            {"scalars", test.scalars},
            {"offsets", test.offsets},
            {"inputs", inputs}};
  if (!test.paddings.empty()) root["paddings"] = test.paddings;
  if (test.is_in_place) root["in_place"] = true;
  if (test.is_sampled) root["sampled"] = true;
  if (test.most_blocks > 0) root["most_blocks"] = test.most_blocks;
  if (test.runs > 1) root["runs"] = test.runs;
  if (const auto manifest = subject.manifest_file()) {
    std::error_code ignored;
    root["manifest"] = {
        {"relative", proximate(*manifest, absolute(folder / ".", ignored), ignored).string()},
        {"absolute", absolute(*manifest, ignored).string()}};
  }
  if (const auto program = subject.program_text()) root["program"] = *program;
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Trial decode_case(std::string_view text, const SubjectFinder& find_subject,
                  const std::optional<std::string>& program, const std::filesystem::path& folder) {
  const Json json = parse(text);
  const Field root(json, "");
  if (!root.has("format") || root["format"].text() != kFormat) {
    throw InputError("not a saved case: its 'format' is not \"{}\"", kFormat);
  }
  if (const int64_t version = root["version"].integer(1); version > kFormatVersion) {
    throw InputError("it has format version {}, and this assay reads up to {}", version,
                     kFormatVersion);
  }
  const std::string target = root["target"].text();
  std::shared_ptr<const Subject> subject = root.has("program") ? nullptr : find_subject(target);
  if (root.has("manifest") && !subject) {
    // Both may have moved together, or the case alone, or each in its own way.
    std::error_code ignored;
    std::filesystem::path manifest = folder / root["manifest"]["relative"].text();
    if (!exists(manifest, ignored)) manifest = root["manifest"]["absolute"].text();
    if (!exists(manifest, ignored) && std::filesystem::exists(target, ignored)) manifest = target;
    subject = std::make_shared<OutsideSubject>(read_manifest(manifest));
  } else if (const auto tuning = ProgramSubject::tuning_in(target); tuning && root.has("program")) {
    subject = std::make_shared<ProgramSubject>(program.value_or(root["program"].text()), *tuning);
  }
  if (!subject) throw InputError("nothing has the target {:?}", target);
  Case test = decode_test(root, *subject);
  return {std::move(subject), std::move(test)};
}

}  // namespace assay
