#include "app/cli/examples.h"

#include "core/base/op.h"
#include "reports/table.h"

namespace assay {

std::string examples_of(const std::string& command) {
  static const Named<std::vector<TableRow>> examples{
      {"",
       {{"assay run", "check and time the whole catalog"},
        {"assay sanitize main.cu", "a whole program's races and stray accesses"},
        {"assay validate --init softmax", "write a CUDA kernel and its manifest"},
        {"assay validate softmax.toml", "one verdict on it, or on yours"},
        {"assay check --help", "a command's flags and examples"}}},
      {"run",
       {{"assay run", "the whole catalog"},
        {"assay run softmax --dtype bf16 --out results", "one op"}}},
      {"check",
       {{"assay check softmax --cases 1000", "generated cases"},
        {"assay check softmax --input src=logits.npy", "your own data"},
        {"assay check tensor --time 1m", "random programs"},
        {"assay check --exhaustive gelu --dtype f16", "every input"}}},
      {"bench",
       {{"assay bench gelu --dtype f32 --peers", "beside other libraries"},
        {"assay bench softmax --set rows=64 --set cols=50257", "the pick for one shape"}}},
      {"tune",
       {{"assay tune softmax --set rows=64 --set cols=50257", "into assay-out/tuning.json"}}},
      {"validate",
       {{"assay validate --init mine.cu", "list its kernels and launchers, and write mine.toml"},
        {"assay validate --init softmax", "write softmax.cu and softmax.toml"},
        {"assay validate softmax.toml", "one verdict on them"},
        {"assay validate softmax.toml --backend sim", "with no GPU"},
        {"assay validate softmax.toml --shapes shapes.csv", "at your model's shapes too"}}},
      {"sanitize",
       {{"assay sanitize main.cu", "build it, and run it in the simulator"},
        {"assay sanitize a.cu b.cpp -I include -std=c++20 -- 1000",
         "with nvcc's options, and its own"},
        {"assay sanitize ./program --arch sm_80", "one that was linked with -cudart shared"}}},
      {"mutate", {{"assay mutate silu --mutants 10", "ten faults in each of its kernels"}}},
      {"fuzz",
       {{"assay fuzz --time 8h", "a night's campaign"},
        {"assay fuzz --time 2h --shard 0/4 --seed 7", "the first of four machines"}}},
      {"compare",
       {{"assay compare old.json new.json", "two Google Benchmark files"},
        {"assay compare previous latest", "the last two recorded runs"},
        {"assay compare old/assay new/assay -- gelu", "two programs, timed in turn"}}},
      {"sample", {{"assay sample gelu --dtype f32 --benchmark_out new.json", "for compare"}}},
      {"import", {{"assay import new.json --commit v1.2", "into assay-out/history.db"}}},
      {"merge", {{"assay merge shard0/history.db shard1/history.db", "into assay-out/history.db"}}},
      {"report",
       {{"assay report", "assay-out/report.html"},
        {"assay report --markdown summary.md", "for a pull request"}}},
      {"eval",
       {{"assay eval softmax --input src=logits.npy --out result", "writes result/dst.npy"}}},
      {"replay", {{"assay replay assay-out/cases/*.json", "exits with 1 while any still fails"}}},
      {"emit",
       {{"assay emit layernorm --format ptx", "for a GPU"},
        {"assay emit layernorm --format llvm --backend cpu", "for this processor"}}},
      {"list", {{"assay list softmax", "one op"}, {"assay list '*norm*_bf16'", "by a glob"}}},
      {"doctor", {{"assay doctor --json machine.json", "also for a script"}}}};
  std::vector<TableRow> rows = examples.at(command);
  for (TableRow& row : rows) row = {"  " + row[0], "# " + row[1]};
  return "Examples:\n" + format_table(rows);
}

}  // namespace assay
