#include "reports/google_benchmark.h"

#include "core/base/op.h"
#include "core/base/tests/support.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::Field;

std::vector<Timed> parse_rows(const std::string& rows) {
  return parse_google_benchmark(R"({"benchmarks": [)" + rows + "]}").benchmarks;
}

auto is_timed(const std::string& name, double time_ns) {
  return testing::AllOf(Field(&Timed::name, name), Field(&Timed::time_ns, time_ns));
}

TEST(GoogleBenchmark, GathersRepetitionsAndCountsNoAggregateAmongThem) {
  const std::vector<Timed> all = parse_rows(R"(
    {"name": "a", "run_type": "iteration", "real_time": 10, "cpu_time": 1},
    {"name": "b", "run_type": "iteration", "real_time": 7},
    {"name": "a", "run_type": "iteration", "real_time": 30},
    {"name": "a_mean", "run_type": "aggregate", "aggregate_name": "mean", "real_time": 20},
    {"name": "a_cv", "run_type": "aggregate", "aggregate_name": "cv", "real_time": 0.7,
     "aggregate_unit": "percentage"},
    {"name": "a_p90", "run_name": "a", "run_type": "aggregate", "real_time": 29})");
  EXPECT_THAT(all, ElementsAre(is_timed("a", 20), is_timed("b", 7)));
  EXPECT_THAT(all[0].repetitions_ns, ElementsAre(10, 30));
}

TEST(GoogleBenchmark, KnowsAnOldFilesAggregatesAndFitsByTheirSuffixAlone) {
  EXPECT_THAT(parse_rows(R"(
    {"name": "a", "real_time": 10}, {"name": "a", "real_time": 12},
    {"name": "a_mean", "real_time": 11}, {"name": "a_stddev", "real_time": 1},
    {"name": "row_mean", "real_time": 5}, {"name": "row_max", "real_time": 6},
    {"name": "sort_BigO", "real_coefficient": 4.2, "big_o": "N"}, {"name": "sort_RMS", "rms": 0.1})"),
              ElementsAre(is_timed("a", 11), is_timed("row_mean", 5), is_timed("row_max", 6)));
}

TEST(GoogleBenchmark, KeepsAggregatesWhereThereIsNothingElse) {
  const std::vector<Timed> all = parse_rows(R"(
    {"name": "a_mean", "run_type": "aggregate", "iterations": 9, "real_time": 2, "time_unit": "us"},
    {"name": "a_stddev", "run_type": "aggregate", "iterations": 9, "real_time": 0.5, "time_unit": "us"})");
  ASSERT_THAT(all, ElementsAre(is_timed("a", 2000)));
  EXPECT_THAT(*all[0].aggregates, testing::FieldsAre(2000, 500, 9));
}

TEST(GoogleBenchmark, ConvertsEachUnitAndTakesManualTime) {
  EXPECT_THAT(parse_rows(R"(
    {"name": "a", "real_time": 2, "time_unit": "ms"}, {"name": "a", "real_time": 4000, "time_unit": "us"},
    {"name": "b", "real_time": 2, "time_unit": "s"},
    {"name": "c/manual_time", "real_time": 5, "cpu_time": 900, "time_unit": "ns"})"),
              ElementsAre(is_timed("a", 3e6), is_timed("b", 2e9), is_timed("c/manual_time", 5)));
}

TEST(GoogleBenchmark, GivesNoTimeToRowsThatFailedOrWereSkipped) {
  const std::vector<Timed> all = parse_rows(R"(
    {"name": "a", "error_occurred": true, "error_message": "no input", "real_time": 3},
    {"name": "b", "skipped": true, "skip_message": "not today", "real_time": 0},
    {"name": "c", "real_time": NaN}, {"name": "d", "real_time": Infinity},
    {"name": "NaN \" Infinity", "real_time": 4, "rate": -Infinity})");
  EXPECT_THAT(all, ElementsAre(is_timed("a", 0), is_timed("b", 0), is_timed("c", 0),
                               is_timed("d", 0), is_timed("NaN \" Infinity", 4)));
  EXPECT_EQ(all[0].problem, "failed: no input");
  EXPECT_EQ(all[1].problem, "skipped: not today");
  EXPECT_EQ(parse_rows(R"({"name": "a", "error_occurred": true, "error_message": "wrong"},
                          {"name": "a", "real_time": 3})")
                .at(0)
                .problem,
            "failed: wrong");
}

TEST(GoogleBenchmark, TakesTheControlCharactersThatTheLibraryLeavesInStrings) {
  EXPECT_EQ(parse_rows("{\"name\": \"a\", \"error_occurred\": true, "
                       "\"error_message\": \"\x1b[31mno\\\\\", \"label\": \"\xff\"}")
                .at(0)
                .problem,
            "failed: \x1b[31mno\\");
}

TEST(GoogleBenchmark, IsNotMisledByTheNameOfACounter) {
  const std::vector<Timed> all = parse_rows(R"(
    {"name": "a", "real_time": 3, "rms": 0.5, "skipped": 1.0},
    {"name": "b_mean", "run_type": "aggregate", "repetitions": 3, "real_time": 2},
    {"name": "b_stddev", "run_type": "aggregate", "repetitions": 3, "iterations": 3,
     "real_time": 1, "iterations": 500.0})");
  ASSERT_THAT(all, ElementsAre(is_timed("a", 3), is_timed("b", 2)));
  EXPECT_EQ(all[1].aggregates.value().count, 3);
}

TEST(GoogleBenchmark, KeepsApartBenchmarksThatShareANameInWhateverOrderTheyRan) {
  EXPECT_THAT(parse_rows(R"(
    {"name": "a", "run_name": "a", "family_index": 7, "real_time": 90},
    {"name": "a", "run_name": "a", "family_index": 2, "real_time": 10},
    {"name": "a", "run_name": "a", "family_index": 2, "real_time": 12})"),
              ElementsAre(is_timed("a #2", 90), is_timed("a", 11)));
}

TEST(GoogleBenchmark, RefusesANewerSchemaAndWhatIsPastALimit) {
  EXPECT_THAT([] { parse_google_benchmark(R"({"context": {"json_schema_version": 2}})"); },
              throws<InputError>("json_schema_version 2"));
  EXPECT_THAT([] { parse_rows(std::string(100'000, '[')); }, throws<InputError>("64 deep"));
  EXPECT_THAT([] { read_google_benchmark("/dev/zero"); }, throws<InputError>("limit of 128 MiB"));
  const std::string brackets(100, '[');
  EXPECT_THAT(parse_rows(R"({"real_time": 1, "name": "\")" + brackets + "\"}"),
              ElementsAre(is_timed("\"" + brackets, 1)));
}

TEST(GoogleBenchmark, ReadsAByteOrderMarkAndEachFormOfDate) {
  for (const char* date :
       {"2024-03-01T12:00:00+02:00", "2024-03-01 10:00:00", "2024/03/01-10:00:00"}) {
    const BenchmarkFile file =
        parse_google_benchmark(fmt::format("\xEF\xBB\xBF{{\r\n\"context\": {{\"date\": \"{}\", "
                                           "\"host_name\": \"h\"}}, \"benchmarks\": []}}",
                                           date));
    EXPECT_EQ(file.date, 1709287200) << date;
    EXPECT_EQ(file.host, "h");
  }
}

TEST(GoogleBenchmark, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT([] { parse_google_benchmark(R"({"benchmarks": [{"na)"); },
              throws<InputError>("cut short"));
  EXPECT_THAT([] { parse_google_benchmark("[]"); }, throws<InputError>("no list"));
  EXPECT_THAT([] { parse_rows(R"({"name": "a"}, 7)"); }, throws<InputError>("row 2"));
  EXPECT_THAT([] { parse_rows(R"({"name": "a", "time_unit": "min"})"); },
              throws<InputError>("\"min\""));
  EXPECT_THAT([] { parse_rows(R"({"name": "a", "real_time": "1.5"})"); },
              throws<InputError>("the text \"1.5\" as its real_time"));
}

TEST(GoogleBenchmark, ReadsBackWhatItWrites) {
  const Timed timed{"a/n:8", "a GPU", 11, {10, 11, 15}, {}, "abc", 0.5};
  const BenchmarkFile file = parse_google_benchmark(format_google_benchmark({"h", 86400, {timed}}));
  EXPECT_EQ(file.date, 86400);
  EXPECT_THAT(file.benchmarks,
              ElementsAre(testing::FieldsAre("a/n:8", "a GPU", 11, ElementsAre(10, 11, 15),
                                             testing::Eq(std::nullopt), "abc", 0.5, "")));
}

TEST(GoogleBenchmark, IgnoresCountersThatHaveTheNamesOfItsOwnKeys) {
  EXPECT_THAT(parse_rows(R"(
    {"name": "a", "real_time": 8, "time_unit": "us", "name": 3, "real_time": 1, "time_unit": 2},
    {"name": "b", "real_time": 9, "repetitions_ns": 4})"),
              ElementsAre(is_timed("a", 8000), is_timed("b", 9)));
}

}  // namespace
}  // namespace assay
