// Whole programs, and launchers, against the stand-in for CUDA's runtime.

#include "app/tests/manifest_fixture.h"
#include "core/base/util/text.h"
#include "core/device/hardware.h"
#include "core/device/toolkit/nvcc_driver.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::filesystem::path kPrograms = ASSAY_TEST_PROGRAMS;

class HostCode : public WithManifest {
 protected:
  void SetUp() override {
    if (Nvcc::find() == nullptr) GTEST_SKIP() << "there is no nvcc";
  }

  ExitCode sanitize(const std::string& words, const std::string& arguments = "") {
    testing::internal::CaptureStdout();
    const ExitCode code = run("sanitize --json @r.json " + words + " -- " + arguments);
    printed = testing::internal::GetCapturedStdout();
    return code;
  }
  ExitCode play(const std::string& scene, const std::string& flags = "") {
    return sanitize((kPrograms / "scenes.cu").string() + " " + flags, scene);
  }
  /// "scenes.cu:12", for the line that has this comment.
  static std::string line_of(const std::string& comment, const std::string& file = "scenes.cu") {
    const std::string text = read_file(kPrograms / file);
    const size_t at = text.find("// " + comment + "\n");
    if (at == std::string::npos) throw Error("{} has no comment {}", file, comment);
    return fmt::format("{}:{}", file, 1 + std::ranges::count(text.substr(0, at), '\n'));
  }
  /// Builds the program @p as a user would.
  void build(const std::filesystem::path& source, const std::string& options) const {
    const std::filesystem::path root = Nvcc::get().root();
    ASSERT_EQ(
        std::system(fmt::format("{} {} {} -o {}", shell_quote((root / "bin/nvcc").string()),
                                options, shell_quote(source.string()), shell_quote(folder / "p"))
                        .c_str()),
        0);
  }
  std::vector<std::string> kinds() const {
    std::vector<std::string> all;
    for (const Json result = json(); const Json& finding : result["findings"])
      all.push_back(finding["kind"]);
    return all;
  }

  std::string printed;
};

TEST_F(HostCode, WorkThatIsOrderedPasses) {
  for (const char* scene :
       {"event", "halves", "default_stream", "host_waits", "dependent_waits", "dependent_is_told",
        "allowed_shared", "last_block", "bulk", "saves_beside_copy", "callback", "padding",
        "host_fills_the_rest", "bit_fields", "unused_gaps", "times_early", "host_polls"})
    EXPECT_EQ(play(scene), ExitCode::held) << scene << "\n" << out << err;
}

TEST_F(HostCode, EachFaultIsOneFindingWithItsLines) {
  struct Expected {
    std::string scene;
    std::string kind;
    std::vector<std::string> comments;
  };
  for (const auto& [scene, kind, comments] :
       std::vector<Expected>{{"two_streams", "race", {"FILL", "COPY"}},
                             {"event_too_soon", "race", {"FILL", "COPY"}},
                             {"non_blocking", "race", {"FILL", "COPY"}},
                             {"host_reads_early", "race", {"HOST_READ"}},
                             {"host_refills_early", "race", {"HOST_WRITE"}},
                             {"ignores_queries", "race", {"CALLBACK_READ"}},
                             {"saves_early", "race", {"SAVE"}},
                             {"callback_on_other_stream", "race", {"CALLBACK_READ"}},
                             {"unwritten_field", "uninitialized_read", {"POINTS", "TAG"}},
                             {"skips_every_other", "uninitialized_read", {}},
                             {"skips_like_padding", "uninitialized_read", {}},
                             {"gaps_come_back", "uninitialized_read", {"COPY"}},
                             {"compares_gaps", "uninitialized_read", {"COMPARE"}},
                             {"registered_edge", "race", {"EDGE"}},
                             {"overruns_pinned", "out_of_bounds", {"OVERRUN"}},
                             {"short_host_buffer", "out_of_bounds", {"SHORT"}},
                             {"frees_under_copy", "race", {"DELETE"}},
                             {"overlapping_copy", "race", {"OVERLAP"}},
                             {"callback_calls_cuda", "invalid_launch", {}},
                             {"allocates_in_capture", "invalid_launch", {"CAPTURED"}},
                             {"host_reads_unwritten", "uninitialized_read", {"UNWRITTEN"}},
                             {"fusion", "out_of_bounds", {"FUSED"}},
                             {"active_mask", "race", {"LEADER"}},
                             {"dependent_hurries", "race", {"PRODUCE", "CONSUME"}},
                             {"dependent_waits_in_part", "race", {"PRODUCE", "CONSUME"}},
                             {"blind_reset", "race", {"RESET"}},
                             {"after_free", "out_of_bounds", {"FILL", "FREE"}},
                             {"long_copy", "out_of_bounds", {"LONG"}},
                             {"same_place_twice", "out_of_bounds", {"FILL"}},
                             {"little_shared", "out_of_bounds", {"STAGE"}},
                             {"much_shared", "invalid_launch", {"MUCH"}},
                             {"wide_block", "invalid_launch", {"WIDE"}},
                             {"bulk_read_early", "race", {"EARLY"}},
                             {"bulk_part_waits", "race", {}},
                             {"fails", "crash", {}}}) {
    SCOPED_TRACE(scene);
    EXPECT_EQ(play(scene), ExitCode::finding) << out << err;
    EXPECT_THAT(kinds(), testing::ElementsAre(kind)) << out;
    for (const std::string& comment : comments) EXPECT_THAT(out, HasSubstr(line_of(comment)));
  }
}

TEST_F(HostCode, WhatCannotBeCheckedIsUndecidedByName) {
  for (const auto& [scene, words] : {std::pair{"lacking_call", "cudaIpcGetMemHandle"},
                                     {"system_scope", "system scope"},
                                     {"no_launch", "launched no kernel"}}) {
    EXPECT_EQ(play(scene), ExitCode::undecided) << out << err;
    EXPECT_THAT(out + err, HasSubstr(words));
  }
}

class HopperPrograms : public HostCode {
 protected:
  struct Scene {
    std::string name;
    /// Of its one finding, if it has one.
    std::string kind;
    std::vector<std::string> words;
  };

  static std::string at(const std::string& comment) { return line_of(comment, "hopper.cu"); }

  const std::vector<Scene> scenes{
      {"tensor_map"},
      {"no_proxy_fence", "race", {at("SUM"), at("STORE"), "no fence.proxy.async"}},
      {"map_too_long", "out_of_bounds", {"a bulk copy", "its length is 960"}},
      {"copied_map"},
      {"unused_map_replaced"},
      {"replaced_map"},
      {"replaced_map_unacquired", "race", {at("FETCH"), "stale: the host"}},
      {"written_map"},
      {"written_map_acquired_elsewhere", "race", {at("FETCH"), "block 1", "stale: a kernel"}},
      {"odd_stride", "invalid_launch", {"globalStrides[0] is 164"}},
      {"clusters"},
      {"early_exit", "race", {at("PEER"), "that block exits"}},
      {"large_cluster", "invalid_launch", {"NonPortableClusterSizeAllowed"}},
      {"allowed_cluster"},
      {"grid_sync"},
      {"many_blocks"},
      {"one_block_late", "race", {at("LATE"), at("COUNT")}},
      {"one_grid_sync", "race", {at("TAKE"), at("PUT")}},
      {"not_cooperative", "crash", {"traps", "not cooperative"}},
      {"too_many_together", "invalid_launch", {"it is cooperative"}}};
};

TEST_F(HopperPrograms, GetTheirVerdicts) {
  for (const auto& [name, kind, words] : scenes) {
    SCOPED_TRACE(name);
    EXPECT_EQ(sanitize((kPrograms / "hopper.cu").string() +
                           " -lcuda -gencode arch=compute_90a,code=sm_90a",
                       name),
              kind.empty() ? ExitCode::held : ExitCode::finding)
        << out << err;
    EXPECT_THAT(kinds(), testing::Each(kind));
    for (const std::string& word : words) EXPECT_THAT(out, HasSubstr(word));
  }
}

TEST_F(HopperPrograms, GetTheSameResultsAndErrorsFromAnH100) {
  if (count_gpus() == 0 || cuda_capability() != 90) GTEST_SKIP() << "there is no GPU of sm_90";
  build(kPrograms / "hopper.cu", "-arch=sm_90 -lcuda");
  for (const auto& [name, kind, words] : scenes) {
    if (kind == "race" || kind == "out_of_bounds") continue;
    EXPECT_EQ(std::system(fmt::format("{} {}", shell_quote(folder / "p"), name).c_str()), 0)
        << name;
  }
}

class HostThreads : public HostCode {
 protected:
  ExitCode play(const std::string& scene, const std::string& flags = "") {
    return sanitize((kPrograms / "threads.cu").string() + " -Xcompiler -fopenmp " + flags, scene);
  }
};

TEST_F(HostThreads, AWaitIsPassedOnToThoseThatWaitInTurn) {
  for (const char* flags : {"", "-O2"}) {
    for (const char* scene :
         {"worker_is_joined", "worker_signals", "team_shares", "team_fills", "team_times_its_work",
          "event_is_recorded_again", "callback_returns_pageable_result",
          "callback_shares_library_state", "callback_starts_thread", "callback_feeds_own_stream",
          "callbacks_free_their_arguments"})
      EXPECT_EQ(play(scene, flags), ExitCode::held) << scene << flags << "\n" << out << err;
  }
}

TEST_F(HostThreads, AWaitServesNoOtherThread) {
  for (const auto& [scene, comments] : std::map<std::string, std::vector<std::string>>{
           {"worker_is_not_joined", {"USE", "COPY"}},
           {"worker_signals_too_soon", {"USE", "COPY"}},
           {"worker_signals_relaxed", {"USE", "COPY"}},
           {"callback_writes_through_library", {"PRINT", "UPLOAD"}},
           {"worker_copies_early", {"MEMCPY", "COPY"}},
           {"worker_fills_unawaited", {"CHANGE", "UPLOAD"}},
           {"worker_uses_what_is_freed", {"CHANGE"}},
           {"worker_launches_unordered", {"CLEAR", "COPY"}},
           {"team_lacks_barrier", {"USE", "COPY"}},
           {"callback_is_not_awaited", {"USE", "COPY"}},
           {"callback_feeds_other_stream", {"CHANGE", "UPLOAD"}},
           {"overwrites_under_callback", {"USE"}},
           {"pageable_result_is_read_early", {"CHANGE", "RESULT"}},
           {"pageable_result_is_copied_early", {"CHANGE", "UPLOAD"}},
           {"argument_is_a_local", {"CHANGE", "RETURN"}},
           {"argument_is_freed_early", {"CHANGE", "DELETE"}}}) {
    SCOPED_TRACE(scene);
    EXPECT_EQ(play(scene), ExitCode::finding) << out << err;
    EXPECT_THAT(kinds(), testing::ElementsAre("race")) << out;
    for (const std::string& comment : comments)
      EXPECT_THAT(out, HasSubstr(line_of(comment, "threads.cu")));
  }
}

TEST_F(HostThreads, AWaitCoversOnlyWorkThatIsSureToBeIssued) {
  for (const auto& [scene, comment] : {std::pair<std::string, std::string>{"issuer_copies", "USE"},
                                       {"issuer_calls_back", "CHANGE"},
                                       {"issuer_records", "UPLOAD"},
                                       {"issuer_needs_memory", "FREE"}}) {
    SCOPED_TRACE(scene);
    EXPECT_EQ(play(scene), ExitCode::finding) << out << err;
    EXPECT_THAT(out, HasSubstr(line_of(comment, "threads.cu")));
    EXPECT_THAT(out, HasSubstr("may not have issued yet"));
    EXPECT_EQ(play(scene + " joined"), ExitCode::held) << out << err;
  }
}

TEST_F(HostThreads, OrderThatCannotBeSeenIsUndecided) {
  for (const auto& [scene, words] : {std::pair{"worker_signals_by_pipe", "such as a pipe"},
                                     {"callback_signals", "has signalled in between"},
                                     {"callback_shares_a_lock", "has signalled in between"}}) {
    EXPECT_EQ(play(scene), ExitCode::undecided) << scene << "\n" << out << err;
    EXPECT_THAT(out + err, HasSubstr(words));
  }
  build(kPrograms / "threads.cu", "-cudart shared -arch=sm_90 -Xcompiler -fopenmp");
  EXPECT_EQ(sanitize("@p", "callback_feeds_own_stream"), ExitCode::held) << out << err;
  for (const char* scene : {"worker_signals", "worker_is_not_joined", "callback_signals",
                            "callback_feeds_other_stream"}) {
    EXPECT_EQ(sanitize("@p", scene), ExitCode::undecided) << scene << "\n" << out << err;
    EXPECT_THAT(out + err, HasSubstr("all the source files"));
  }
}

TEST_F(HostThreads, TheStandInLeaksNothingThatAddressSanitizerWouldBlameOnAProgram) {
  write_file(folder / "a.cu",
             "#include <thread>\n__global__ void k() {}\n"
             "int main() { std::thread([] { k<<<1, 1>>>(); }).join();\n"
             "  cudaLaunchHostFunc(0, [](void*) {}, nullptr); }\n");
  EXPECT_EQ(sanitize("@a.cu -Xcompiler -fsanitize=address"), ExitCode::held) << out << err;
}

TEST_F(HostCode, KernelsTakeStructuresAndPrint) {
  EXPECT_EQ(play("signatures"), ExitCode::held) << out << err;
  EXPECT_EQ(printed, "q  2.00 1099511627776 text\n");
  EXPECT_EQ(json()["launches"], 1);
}

TEST_F(HostCode, APerThreadDefaultStreamOrdersNoOther) {
  EXPECT_EQ(play("default_stream", "--default-stream per-thread"), ExitCode::finding) << out << err;
  EXPECT_THAT(kinds(), testing::ElementsAre("race"));
}

TEST_F(HostCode, AKnownFindingIsExcused) {
  ASSERT_EQ(play("two_streams"), ExitCode::finding);
  write_file(folder / "known.toml",
             fmt::format("version = 1\n[[finding]]\nid = {}\nreason = 'in review'\n",
                         json()["findings"][0]["id"].dump()));
  EXPECT_EQ(play("two_streams", "--known @known.toml"), ExitCode::held) << out << err;
  EXPECT_EQ(play("wide_block", "--known @known.toml"), ExitCode::finding);
}

TEST_F(HostCode, TheRuntimeBehavesAsOnAGpu) {
  EXPECT_EQ(sanitize(kPrograms / "interface.cu"), ExitCode::finding) << out << err;
  EXPECT_EQ(printed, read_file(kPrograms / "interface.txt"));
}

TEST_F(HostCode, TheRecordOfTheRuntimeIsThatOfAnH100) {
  try {
    if (cuda_capability() != 90) GTEST_SKIP() << "the GPU is not of sm_90";
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
  build(kPrograms / "interface.cu", "-arch=sm_90");
  EXPECT_EQ(std::system(fmt::format("{0} > {0}.txt", shell_quote(folder / "p")).c_str()), 0);
  EXPECT_EQ(read_file(folder / "p.txt"), read_file(kPrograms / "interface.txt"));
}

TEST_F(HostCode, ThrustAndCubPassBesideAKernelThatDoesNot) {
  const std::string file = kPrograms / "algorithms.cu";
  EXPECT_EQ(sanitize(file), ExitCode::held) << printed << out << err;
  EXPECT_THAT(printed, HasSubstr("CUB's reduction: right"));
  EXPECT_EQ(sanitize(file, "planted"), ExitCode::finding);
  EXPECT_THAT(kinds(),
              testing::UnorderedElementsAre("race", "out_of_bounds", "uninitialized_read"));
  for (const char* comment : {"The race.", "The overrun.", "The read of unwritten memory."})
    EXPECT_THAT(out, HasSubstr(line_of(comment, "algorithms.cu")));
  EXPECT_EQ(sanitize(file, "functor"), ExitCode::finding);
  EXPECT_THAT(kinds(), testing::ElementsAre("uninitialized_read"));
  EXPECT_THAT(out, HasSubstr(line_of("The variable with no value.", "algorithms.cu")));
}

TEST_F(HostCode, TheExampleGivesBothLinesOfItsRace) {
  EXPECT_EQ(sanitize(ASSAY_EXAMPLES "/cuda/block_sum.cu"), ExitCode::finding) << err;
  EXPECT_THAT(out, testing::AllOf(HasSubstr("block_sum.cu:11"), HasSubstr("block_sum.cu:16")));
  EXPECT_EQ(printed, "sum = 256\n");
}

TEST_F(HostCode, AProgramThatIsBuiltAlreadyNeedsTheSharedRuntimeAndPtx) {
  const std::filesystem::path source = ASSAY_EXAMPLES "/cuda/block_sum.cu";
  build(source, "-cudart shared -lineinfo");
  EXPECT_EQ(sanitize("@p"), ExitCode::finding) << out << err;
  EXPECT_THAT(out, HasSubstr("block_sum.cu:16"));
  build(source, "");
  EXPECT_EQ(sanitize("@p"), ExitCode::undecided);
  EXPECT_THAT(out + err, HasSubstr("-cudart shared"));
  build(source, "-cudart shared -gencode arch=compute_90,code=sm_90");
  EXPECT_EQ(sanitize("@p"), ExitCode::undecided);
  EXPECT_THAT(out + err, HasSubstr("no PTX"));
}

TEST_F(HostCode, InAProgramThatIsBuiltAlreadyOnlyItsTypesExcuseAGap) {
  build(kPrograms / "scenes.cu", "-cudart shared -arch=sm_90");
  EXPECT_EQ(sanitize("@p", "padding"), ExitCode::undecided) << out << err;
  EXPECT_THAT(out + err, HasSubstr("with -g"));
  build(kPrograms / "scenes.cu", "-cudart shared -arch=sm_90 -g");
  for (const auto& [scene, code] : {std::pair{"padding", ExitCode::held},
                                    {"bit_fields", ExitCode::held},
                                    {"host_fills_the_rest", ExitCode::held},
                                    {"skips_like_padding", ExitCode::undecided},
                                    {"registered_edge", ExitCode::undecided},
                                    {"unwritten_field", ExitCode::finding},
                                    {"host_reads_unwritten", ExitCode::finding}})
    EXPECT_EQ(sanitize("@p", scene), code) << scene << "\n" << out << err;
}

TEST_F(HostCode, SeveralFilesAreLinkedAndAChangedHeaderIsBuiltAgain) {
  std::filesystem::create_directory(folder / "include");
  write_file(folder / "a.cu",
             "#include <size.h>\n__device__ int place();\n"
             "__global__ void k(int* x) { x[place()] = 1; }\n"
             "int main() { int* x; cudaMalloc(&x, 16); k<<<1, SIZE>>>(x); }\n");
  write_file(folder / "b.cu", "__device__ int place() { return threadIdx.x; }\n");
  const std::string words = "@a.cu @b.cu -rdc=true -I @include";
  EXPECT_EQ(sanitize(words), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("size.h"));
  write_file(folder / "include/size.h", "#define SIZE 4\n");
  EXPECT_EQ(sanitize(words), ExitCode::held) << out << err;
  write_file(folder / "include/size.h", "#define SIZE 5\n");
  EXPECT_EQ(sanitize(words), ExitCode::finding) << out << err;
  write_file(folder / "include/size.h", "#define SIZE )\n");
  EXPECT_EQ(sanitize(words), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("a.cu:4"));
}

class Launchers : public HostCode {
 protected:
  void write_source(const std::string& blocks) const {
    write_file(folder / "relu.cu",
               "#include <vector>\nnamespace ops {\ntemplate <class T, unsigned THREADS>\n"
               "__global__ void relu_kernel(T* out, const T* in, int n) {\n"
               "  const int i = blockIdx.x * THREADS + threadIdx.x;\n"
               "  if (i < n) out[i] = fmaxf(in[i], 0);\n}\n"
               "void relu(float* out, const float* in, int n, cudaStream_t stream) {\n"
               "  relu_kernel<float, 64><<<" +
                   blocks + ", 64, 0, stream>>>(out, in, n);\n}\n}\n");
  }
  ExitCode check() {
    return run("validate @relu.toml --out @out --json @r.json --cases 40 --max-elements 2000");
  }
};

TEST_F(Launchers, InitListsAFileAndDraftsAManifestThatRunsItsLauncher) {
  write_source("(n + 63) / 64");
  ASSERT_EQ(run("validate --init @relu.cu --out @"), ExitCode::held) << err;
  EXPECT_THAT(out, testing::AllOf(HasSubstr("ops::relu_kernel<"), HasSubstr("ops::relu(")));
  EXPECT_THAT(read_file(folder / "relu.toml"), Not(HasSubstr("grid")));
  EXPECT_EQ(check(), ExitCode::held) << out << err;
  write_source("max(n / 64, 1)");
  expect_finding(check(), "unwritten_output");
  write_source("n / 64 + (n > 64)");
  expect_finding(check(), "invalid_launch");
  EXPECT_EQ(run("validate --init @relu.cu --out @"), ExitCode::bad_input);
}

TEST_F(Launchers, AnEntryIsSpelledAsInTheSource) {
  write_source("(n + 63) / 64");
  write_file(folder / "relu.toml",
             "op = 'relu'\ndtype = 'f32'\nsource = 'relu.cu'\nentry = 'relu_kernel<float, 64>'\n"
             "args = ['dst', 'src', 'n']\ngrid = ['ceil_div(n, 64)']\nblock = [64]\n"
             "[domain]\nn = { min = 1, max = 2000 }");
  EXPECT_EQ(check(), ExitCode::held) << out << err;
}

}  // namespace
}  // namespace assay
