#include "properties/cases/case_file.h"

#include <fmt/ranges.h>

#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/target_prefix.h"
#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/base/util/parse_json.h"
#include "properties/cases/json_field.h"
#include "properties/cases/sample.h"
#include "properties/subjects/manifest/manifest_subject.h"
#include "properties/subjects/program/program_subject.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kFormat = "assay.case";
constexpr int kFormatVersion = 1;
/// An input up to this size is saved as bytes, which no change to the generators can affect.
constexpr int64_t kMostInlineElements = 4096;
constexpr int64_t kLargestOffset = 65536;
constexpr int64_t kMostRuns = 10000;
constexpr int64_t kMostJsonValues = 100'000;

/// fmt takes ten times as long over a user's own data, which may be gigabytes.
std::string in_hexadecimal(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text(2 * bytes.size(), '0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    text[2 * i] = kDigits[std::to_integer<size_t>(bytes[i]) / 16];
    text[2 * i + 1] = kDigits[std::to_integer<size_t>(bytes[i]) % 16];
  }
  return text;
}

Json encode_input(const Input& input, const HostTensor& tensor, bool is_sampled, bool is_random) {
  const auto* recipe = std::get_if<Recipe>(&input);
  const bool is_small = tensor.size() <= kMostInlineElements && !is_sampled;
  if (!recipe || (is_small && !is_random)) return {{"bytes", in_hexadecimal(tensor.bytes())}};
  Json json{{"recipe",
             {{"version", kRecipeVersion},
              {"pattern", name_of(recipe->pattern)},
              {"level", recipe->level},
              {"period", recipe->period},
              // As text, since many JSON readers round a 64-bit number.
              {"seed", fmt::format("{:016x}", recipe->seed)}}},
            {"hash", digest(tensor.bytes())}};
  // The recipe is what shows that these bytes are random, which the test against noise needs.
  if (is_small) json["bytes"] = in_hexadecimal(tensor.bytes());
  if (recipe->values != ValueSet::any) json["recipe"][kValueSetNames[recipe->values]] = true;
  return json;
}

template <class Word>
Word parse_hexadecimal(const JsonField& field, std::string_view digits) {
  Word word = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), word, 16);
  if (error != std::errc() || end != digits.end()) field.fail("hexadecimal");
  return word;
}

void require_known_version(const JsonField& field, std::string_view what, int64_t newest) {
  if (const int64_t version = field.integer(1); version > newest) {
    throw InputError("it has {} version {}, and this assay reads up to {}", what, version, newest);
  }
}

Literal decode_bytes(const JsonField& field, DType dtype, const Shape& shape) {
  const std::string_view digits = field.text();
  if (digits.size() % 2 != 0 || std::ssize(digits) / 2 != element_count(shape) * size_of(dtype)) {
    field.fail(fmt::format("two digits for each byte of {}{}", name_of(dtype), shape));
  }
  HostTensor tensor(dtype, shape);
  for (size_t i = 0; i < tensor.bytes().size(); ++i)
    tensor.bytes()[i] = std::byte{parse_hexadecimal<uint8_t>(field, digits.substr(2 * i, 2))};
  return make_literal(std::move(tensor));
}

ValueSet decode_values(const JsonField& recipe) {
  for (const ValueSet values : {ValueSet::finite, ValueSet::moderate, ValueSet::fractions}) {
    if (recipe.flag(std::string(kValueSetNames[values]))) return values;
  }
  return ValueSet::any;
}

Input decode_input(const JsonField& field, DType dtype, const Shape& shape, const Bins& bins) {
  Literal bytes = field.has("bytes") ? decode_bytes(field["bytes"], dtype, shape) : nullptr;
  if (bytes && !field.has("recipe")) return bytes;
  const JsonField source = field["recipe"];
  require_known_version(source["version"], "recipe", kRecipeVersion);
  const std::optional<Pattern> pattern = parse_pattern(source["pattern"].text());
  if (!pattern) source["pattern"].fail("the name of a pattern");
  const Recipe recipe{*pattern, static_cast<int>(source["level"].integer(-1000, 1000)),
                      static_cast<int>(source["period"].integer(1, 1000)),
                      parse_hexadecimal<uint64_t>(source["seed"], source["seed"].text()),
                      decode_values(source)};
  // Bytes that have been edited hold, and are no longer taken for random.
  if (bytes) return *bytes == materialize(recipe, dtype, shape, bins) ? Input(recipe) : bytes;
  const std::string& hash = field["hash"].text();
  if (digest(materialize(recipe, dtype, shape, bins).bytes()) != hash)
    field["hash"].fail("that of the recipe's values: the case has been edited or damaged");
  return recipe;
}

Named<int64_t> decode_integers(const JsonField& field,
                               int64_t most = std::numeric_limits<int64_t>::max()) {
  Named<int64_t> values;
  for (const std::string& name : field.keys()) values[name] = field[name].integer(0, most);
  return values;
}

/// All but the inputs.
Case decode_numbers(const JsonField& root, const Subject& subject) {
  Case test{.knobs = decode_integers(root["knobs"]),
            .sizes = decode_integers(root["sizes"]),
            .offsets = decode_integers(root["offsets"], kLargestOffset),
            .is_in_place = root.flag("in_place"),
            .is_sampled = root.flag("sampled")};
  for (const Knob& knob : subject.knobs())
    test.knobs[knob.name] = root["knobs"][knob.name].integer();
  for (const std::string& name : root["scalars"].keys())
    test.scalars[name] = static_cast<float>(root["scalars"][name].number());
  if (root.has("paddings")) test.paddings = decode_integers(root["paddings"], kLargestOffset);
  if (root.has("most_blocks")) test.most_blocks = root["most_blocks"].integer();
  if (root.has("runs")) test.runs = root["runs"].integer(1, kMostRuns);
  return test;
}

/// A recipe of a few characters can ask for terabytes.
void require_bytes_within(int64_t most, const Case& test, const std::vector<BufferDesc>& buffers) {
  double bytes = 0;
  for (const BufferDesc& buffer : buffers) {
    auto elements = static_cast<double>(element_count(buffer.shape));
    if (elements > 0 && !buffer.shape.empty() && test.paddings.contains(buffer.name)) {
      const double rows = elements / static_cast<double>(buffer.shape.back());
      elements += rows * static_cast<double>(test.paddings.at(buffer.name));
    }
    bytes += elements * static_cast<double>(size_of(buffer.dtype));
  }
  if (bytes > static_cast<double>(most))
    throw InputError("its buffers take {:.0f} bytes, over the limit of {}", bytes, most);
}

Case decode_test(const JsonField& root, const Subject& subject, int64_t most_bytes) {
  const OpSignature& op = subject.op();
  Case test = decode_numbers(root, subject);
  op.check(test.sizes);
  op.check(test.scalars);
  if (!subject.takes(test) || (test.is_sampled && (test.is_in_place || !test.paddings.empty()))) {
    throw ObsoleteCaseError("{} does not take {}", subject.target(), describe(op, test).front());
  }
  std::vector<BufferDesc> buffers = subject.reference().buffers(test.sizes);
  for (const auto& [name, offset] : test.offsets) {
    if (!find_named(buffers, name)) throw InputError("{} has no buffer named '{}'", op.name, name);
  }
  if (test.is_sampled) {
    buffers.clear();
    for (const BufferSpec& spec : op.buffers)
      buffers.push_back({spec.name, spec.dtype(subject.dtype()), stored_shape(spec, test)});
  }
  require_bytes_within(most_bytes, test, buffers);
  for (const BufferSpec& spec : op.buffers) {
    if (!has_contents(spec.role)) continue;
    test.inputs[spec.name] =
        decode_input(root["inputs"][spec.name], spec.dtype(subject.dtype()),
                     stored_shape(spec, test), Bins::of(spec, test.sizes, test.scalars));
  }
  // The user's own data may have broken one from the start.
  if (const auto broken = subject.find_broken_promise(test); broken && !root.flag("breaks_promise"))
    throw ObsoleteCaseError("{} does not take this case: {}", subject.target(), *broken);
  return test;
}

/// The manifest and the case may have moved together, or the case alone, or each in its own way.
std::filesystem::path find_manifest(const JsonField& root, const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::path relative = folder / root["manifest"]["relative"].text();
  if (exists(relative, ignored)) return relative;
  const std::filesystem::path absolute = root["manifest"]["absolute"].text();
  const std::filesystem::path target = root["target"].text();
  return !exists(absolute, ignored) && exists(target, ignored) ? target : absolute;
}

std::shared_ptr<const Subject> decode_subject(const JsonField& root,
                                              const SubjectFinder& find_subject,
                                              const std::optional<std::string>& program,
                                              const std::filesystem::path& folder) {
  const std::string& target = root["target"].text();
  if (root.has("program")) {
    if (const std::optional<Tuning> tuning = ProgramSubject::tuning_in(target))
      return std::make_shared<ProgramSubject>(program.value_or(root["program"].text()), *tuning);
  } else if (program) {
    throw InputError("it is a case of {:?}, and not of a program", target);
  } else if (auto known = find_subject(target)) {
    return known;
  } else if (root.has("manifest")) {
    return manifest_subject(read_manifest(find_manifest(root, folder)));
  }
  if (target.starts_with(kPythonPrefix))
    throw InputError("it is a case of a Python function: run its test, which tries it first");
  throw ObsoleteCaseError("nothing has the target {:?}", target);
}

}  // namespace

std::string encode_case(const Subject& subject, const Case& test, const Finding& finding,
                        std::string_view backend, const std::filesystem::path& folder) {
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  Json inputs = Json::object();
  for (const auto& [name, input] : test.inputs)
    inputs[name] = encode_input(input, call.buffer(name), test.is_sampled,
                                call.has_random_values && is_float(call.buffer(name).dtype()));
  Json root{{"format", kFormat},
            {"version", kFormatVersion},
            {"target", subject.target()},
            {"finding",
             {{"kind", name_of(finding.kind)}, {"backend", backend}, {"message", finding.message}}},
            {"knobs", test.knobs},
            {"sizes", test.sizes},
            {"scalars", test.scalars},
            {"offsets", test.offsets},
            {"inputs", std::move(inputs)}};
  if (subject.find_broken_promise(test)) root["breaks_promise"] = true;
  if (!test.paddings.empty()) root["paddings"] = test.paddings;
  if (test.is_in_place) root["in_place"] = true;
  if (test.is_sampled) root["sampled"] = true;
  if (test.most_blocks > 0) root["most_blocks"] = test.most_blocks;
  if (test.runs > 1) root["runs"] = test.runs;
  if (const auto manifest = subject.info().manifest_file) {
    std::error_code ignored;
    root["manifest"] = {
        {"relative", proximate(*manifest, absolute(folder / ".", ignored), ignored).string()},
        {"absolute", absolute(*manifest, ignored).string()}};
  }
  if (const auto program = subject.info().program_text) root["program"] = *program;
  return root.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string read_case_file(const std::filesystem::path& path) {
  constexpr int kUsualLimitMib = 256;
  constexpr int kOwnLimitMib = 2 * (kMaxCaseBytes >> 20) + kUsualLimitMib;
  // Only a file that begins as encode_case() does may be as large as the largest case.
  const std::string start = fmt::format("{{\n  \"format\": \"{}\"", kFormat);
  std::string head(start.size(), '\0');
  if (std::error_code ignored; is_regular_file(path, ignored))
    std::ifstream(path).read(head.data(), std::ssize(head));
  return head == start ? read_file(path, kOwnLimitMib) : read_text(path, kUsualLimitMib);
}

bool is_manifest_gone(std::string_view text, const std::filesystem::path& folder) {
  try {
    const auto json = parse_json<nlohmann::json>(text, kMostJsonValues);
    const JsonField root(json);
    std::error_code error;
    return root.has("manifest") && !exists(find_manifest(root, folder), error) && !error;
  } catch (const InputError&) {
    return false;
  }
}

Trial decode_case(std::string_view text, const SubjectFinder& find_subject,
                  const std::optional<std::string>& program, const std::filesystem::path& folder,
                  int64_t most_bytes) {
  const auto json = parse_json<nlohmann::json>(text, kMostJsonValues);
  const JsonField root(json);
  if (!root.has("format") || root["format"].text() != kFormat) {
    throw InputError("not a saved case: its 'format' is not \"{}\"", kFormat);
  }
  require_known_version(root["version"], "format", kFormatVersion);
  std::shared_ptr<const Subject> subject = decode_subject(root, find_subject, program, folder);
  Case test = decode_test(root, *subject, most_bytes);
  return {std::move(subject), std::move(test)};
}

}  // namespace assay
