#include "properties/cases/special_cases.h"

#include <map>
#include "core/base/tests/support.h"
#include "properties/cases/sample.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

bool has_large_case(const char* target, const std::function<bool(const Case&)>& is_wanted) {
  return std::ranges::any_of(large_cases(*find_catalog_subject(target), {}), is_wanted);
}

TEST(LargeCases, PassEachBoundary) {
  const char* softmax = "normalization.softmax_family_stream_128v4_f32";
  EXPECT_TRUE(has_large_case(
      softmax, [](const Case& test) { return test.sizes.at("rows") > 65535 && !test.is_sampled; }));
  for (const int bits : {31, 32}) {
    EXPECT_TRUE(has_large_case(softmax, [&](const Case& test) {
      return test.is_sampled && (test.sizes.at("rows") * test.sizes.at("cols")) >> bits == 1;
    }));
  }
  EXPECT_TRUE(has_large_case("binning.histogram_family_direct_256v4_f32", [](const Case& test) {
    return test.sizes.at("count") > 1 << 24 &&
           std::get<Recipe>(test.inputs.at("data")).pattern == Pattern::one_bin;
  }));
}

TEST(LargeCases, IndicesReachTheFarEndOfAHugeTable) {
  EXPECT_TRUE(has_large_case("indexing.gather_family_tiled_256v4_f32", [](const Case& test) {
    const int64_t cols = test.sizes.at("cols");
    if ((test.sizes.at("rows") * cols) >> 32 == 0) return false;
    const OpCall call = make_call(op_named("gather"), DType::f32, test);
    return call.buffer("indices").value(0) * static_cast<double>(cols) > 0x1p32;
  }));
}

void expect_windows_of_whole(const Subject& subject, const Case& test) {
  const Sample sample(subject, test);
  const auto true_window = [&](const BufferWindow& window) {
    const auto [reference, call] = sample.problem_for(window).value();
    return reference->true_results(call, {}).front();
  };
  EXPECT_GT(sample.windows().size(), 2) << subject.target();
  const std::vector<BufferDesc> buffers = subject.buffers(test);
  std::map<size_t, HostTensor> wholes;
  for (const BufferWindow& one : sample.windows()) {
    if (!wholes.contains(one.buffer))
      wholes[one.buffer] = true_window({one.buffer, Window::whole(buffers[one.buffer].shape)});
    HostTensor part = wholes[one.buffer];
    for (size_t axis = 0; axis < one.window.shape.size(); ++axis)
      part = part.crop(axis, one.window.first[axis], one.window.shape[axis]);
    EXPECT_TRUE(part == true_window(one)) << subject.target();
  }
}

// The op table says which axes are separable, and a wrong claim would fail right kernels.
TEST(Samples, EachWindowIsThatPartOfTheWholeResult) {
  for (const Family& family : all_families()) {
    const OpSignature& op = family.signature();
    if (op.separable.empty()) continue;
    const CatalogSubject subject(family, family.variants.front(), DType::f32);
    const Sampling sampling;
    const Placement placement(subject, sampling);
    const Knobs knobs = placement.settings(1).front();
    const Sizes sizes =
        *placement.grown(knobs, placement.modest(knobs, 99), placement.buffer_axes().front(),
                         op.result().axes.size() < op.main_input().axes.size() ? 3000 : 300000);
    Case test = placement.place_anyway(knobs, sizes, Placement::normal, 0);
    test.is_sampled = true;
    expect_windows_of_whole(subject, test);
  }
}

}  // namespace
}  // namespace assay
