#include "core/base/util/memo.h"
#include "properties/cases/case_file.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

Trial decode_small(std::string_view text) {
  constexpr int64_t kMostBytes = 1 << 18;
  // Never null, or else the input could name any file as its manifest.
  const auto find = [](const std::string& target) {
    static Memo<std::string, std::shared_ptr<const Subject>> known(64);
    auto subject = known.get(target, [&] { return find_catalog_subject(target); });
    if (!subject) throw InputError("nothing has that target");
    return subject;
  };
  return decode_case(text, find, {}, {}, kMostBytes);
}

void read_case(std::string_view input) {
  const auto encode = [](const Trial& trial) {
    return encode_case(*trial.subject, trial.test, {FindingKind::mismatch}, "sim");
  };
  const Trial trial = decode_small(input);
  try {
    const std::string text = encode(trial);
    require(encode(decode_small(text)) == text, "it reads back as another case");
  } catch (const Error& error) {
    require(false, error.what());
  }
}

}  // namespace

Harness case_harness() {
  std::vector<std::string> seeds = files_in("properties/tests/frozen", ".json");
  std::erase_if(seeds, [](const std::string& text) {
    return text.find("\"manifest\"") != std::string::npos ||
           text.find("\"sampled\"") != std::string::npos;
  });
  // Sampled, so that they hold recipes however small they are.
  for (const char* target :
       {"binning.histogram_family_shared_bins_any_f32", "indexing.gather_family_tiled_any_f16",
        "normalization.softmax2x4_4x2_f32"}) {
    const std::shared_ptr<const Subject> subject = find_catalog_subject(target);
    Case test{.sizes = subject->reference().typical_sizes(), .is_sampled = true};
    for (const Knob& knob : subject->knobs()) test.knobs[knob.name] = knob.choices.front();
    const SizeRanges domain = subject->ranges(test.knobs).value();
    for (auto& [name, size] : test.sizes) size = std::max<int64_t>(domain.at(name).min, 1);
    for (const ScalarSpec& spec : subject->op().scalars)
      test.scalars[spec.name] = spec.typical_value();
    for (int pattern = 0; pattern <= static_cast<int>(Pattern::positive); ++pattern) {
      for (const BufferSpec& spec : subject->op().buffers) {
        if (has_contents(spec.role)) test.inputs[spec.name] = Recipe{static_cast<Pattern>(pattern)};
      }
      seeds.push_back(encode_case(*subject, test, {FindingKind::mismatch}, "sim"));
    }
  }
  return {read_case, seeds};
}

}  // namespace assay::fuzzing
