#include "bench/tuning_file.h"

#include <fmt/ranges.h>

#include "core/base/tests/support.h"
#include "core/base/util/files.h"

namespace assay {
namespace {

class TuningFiles : public testing::Test {
 protected:
  TuningTable read(const std::string& text) const {
    write_file(file, text);
    return read_tuning_table(file);
  }
  static std::string table_of(const std::string& entries) {
    return R"({"format": "assay.tuning", "version": 1, "entries": [)" + entries + "]}";
  }

  const std::filesystem::path frozen =
      std::filesystem::path(__FILE__).parent_path() / "frozen/tuning.v1.json";
  ScratchFolder folder;
  std::string file = folder / "tuning.json";
};

TEST_F(TuningFiles, OfVersion1Open) {
  const TuningTable table = read_tuning_table(frozen);
  ASSERT_EQ(table.size(), 2);
  EXPECT_TRUE(table[0].is_for(Processor::gpu, family_of("softmax"), DType::f32,
                              {{"rows", 1335}, {"cols", 50257}}));
  EXPECT_EQ(table[0].device, "NVIDIA H100 80GB HBM3");
  EXPECT_EQ(table[0].instance.schedule.variant, "registers");
  EXPECT_EQ(table[0].instance.schedule.threads.x, 1024);
  EXPECT_EQ(table[0].instance.schedule.items, 50);
  EXPECT_TRUE(table[1].is_for(Processor::cpu, family_of("relu"), DType::bf16, {{"n", 100}}));
  EXPECT_EQ(table[1].device, "znver4, 16 threads");
  EXPECT_EQ(table[1].instance.schedule.vector, 2);
  EXPECT_EQ(table[1].instance.schedule.items, 3);
}

TEST_F(TuningFiles, MayBeEditedByHand) {
  const TuningTable table =
      read("\xef\xbb\xbf" + table_of(R"({"backend": "CPU", "device": " mine ", "sizes": {"n": 9},)"
                                     "\r"
                                     R"("target": "elementwise.relu_family_tiled_1_f32"})"));
  EXPECT_EQ(table.at(0).processor, Processor::cpu);
  EXPECT_EQ(table.at(0).device, "mine");
}

TEST_F(TuningFiles, OfANewerVersionAreNotAddedTo) {
  const std::string newer = R"({"format": "assay.tuning", "version": 2, "picks": {}})";
  write_file(file, newer);
  EXPECT_THAT([&] { save_tuned_schedule(file, read_tuning_table(frozen).at(1)); },
              throws<InputError>("it has version 2, and this assay reads up to version 1"));
  EXPECT_EQ(read_file(file), newer);
}

TEST_F(TuningFiles, PastALimitAreRefusedByItsName) {
  const auto zeros = [](size_t count) {
    return fmt::to_string(fmt::join(std::vector<int>(count), ","));
  };
  EXPECT_THAT([&] { read(table_of(zeros(4097))); }, throws<InputError>("limit of 4096 entries"));
  EXPECT_THAT([&] { read(table_of(zeros(100'001))); }, throws<InputError>("100000 JSON values"));
  EXPECT_THAT([&] { read(table_of(std::string(100'000, '['))); }, throws<InputError>("64 deep"));
  EXPECT_THAT([] { read_tuning_table("/dev/zero"); }, throws<InputError>("limit of 4 MiB"));
}

}  // namespace
}  // namespace assay
