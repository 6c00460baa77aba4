#include "core/cudart/wrappers.h"

#include <fmt/format.h>

#include <regex>

namespace assay::cudart {
namespace {

constexpr const char* kHelpers = R"(#include <new>
typedef unsigned long Word;
extern "C" {
void assay_has_allocated(Word memory, Word bytes);
void assay_will_free(Word memory);
void assay_will_access(Word memory, Word bytes, bool is_write, void* instruction);
void assay_has_compared(Word memory, Word bytes);
void assay_release(Word object);
void assay_acquire(Word object);
void assay_hides_order();
}
// These serve shared libraries too, so that a block is seen whichever code makes or frees it.
[[gnu::weak]] void* operator new(Word bytes) {
  for (;; std::get_new_handler()()) {
    if (void* memory = __builtin_malloc(bytes > 0 ? bytes : 1)) return memory;
    if (!std::get_new_handler()) throw std::bad_alloc();
  }
}
[[gnu::weak]] void operator delete(void* memory) noexcept { __builtin_free(memory); }
#define READ(memory) assay_will_access(memory, c, false, __builtin_return_address(0));
#define WRITE(memory) assay_will_access(memory, c, true, __builtin_return_address(0));
struct Once { Word flag, function; };
static thread_local Once once;
static void run_once() { Once own = once; ((void (*)())own.function)(); assay_release(own.flag); }
// An OpenMP team takes turns between two barriers, so that no member sees another's next phase.
struct Team { Word body, data; char start, end; alignas(2) char barriers[2]; };
static thread_local Word barrier;
static void run_member(Team* team) {
  const Word outer = barrier;
  barrier = (Word)team->barriers;
  assay_acquire((Word)&team->start);
  ((void (*)(Word))team->body)(team->data);
  assay_release((Word)&team->end);
  barrier = outer;
}
)";

/// The arguments are a, b, c and so on, each as a word.
struct Rule {
  const char* symbols;
  const char* before;
  const char* after = "";
};

/// The first that fits a symbol is used.
constexpr std::array kRules{
    Rule{"malloc|_Zn[wa]mSt11align_val_t", "", "assay_has_allocated(result, a);"},
    Rule{"aligned_alloc|memalign", "", "assay_has_allocated(result, b);"},
    Rule{"posix_memalign", "", "if ((int)result == 0) assay_has_allocated(*(Word*)a, c);"},
    Rule{"strn?dup", "",
         "if (result) assay_has_allocated(result, __builtin_strlen((char*)result) + 1);"},
    Rule{"calloc", "", "assay_has_allocated(result, a * b);"},
    Rule{"realloc", "assay_will_free(a);", "assay_has_allocated(result, b);"},
    Rule{"free|_Zd[la]Pvm?St11align_val_t", "assay_will_free(a);"},
    Rule{"(__)?mem(cpy|move)(_chk)?", "READ(b) WRITE(a)"},
    Rule{"(__)?memset(_chk)?", "WRITE(a)"},
    // `==` on vectors of integers is one of these.
    Rule{"memcmp", "READ(a) READ(b)", "assay_has_compared(a, c); assay_has_compared(b, c);"},

    Rule{"pthread_(mutex|rwlock|spin)_unlock|mtx_unlock|sem_post|omp_unset_.*lock|"
         "__cxa_guard_release|GOMP_critical_name_end",
         "assay_release(a);"},
    Rule{"pthread_(mutex|rwlock|spin)_.*lock|mtx_.*lock|sem_.*wait|pthread_.*join_np", "",
         "if ((int)result == 0) assay_acquire(a);"},
    Rule{"omp_(set|test)_.*lock|__cxa_guard_acquire|GOMP_critical_name_start", "",
         "assay_acquire(a);"},
    Rule{"(pthread_cond|cnd)_.*wait", "assay_release(b);", "assay_acquire(b);"},
    // A unique_lock starts with a pointer to its mutex.
    Rule{"_ZNSt18condition_variable4wait.*", "assay_release(*(Word*)b);",
         "assay_acquire(*(Word*)b);"},
    Rule{"pthread_barrier_wait", "assay_release(a);", "assay_acquire(a);"},
    Rule{"pthread_once|call_once", "once = {a, b}; b = (Word)run_once;", "assay_acquire(a);"},

    Rule{
        "GOMP_parallel(_sections|_loop_.*(static|dynamic|guided|runtime))?",
        "Team team{a, b}; a = (Word)run_member; b = (Word)&team; assay_release((Word)&team.start);",
        "assay_acquire((Word)&team.end);"},
    Rule{"GOMP_(barrier|loop_end|sections_end)", "assay_release(barrier ^= 1);",
         "assay_acquire(barrier);"},
    Rule{"GOMP_(critical|atomic)_start", "", "assay_acquire((Word)run_member);"},
    Rule{"GOMP_(critical|atomic)_end", "assay_release((Word)run_member);"},

    Rule{"GOMP_(task|ordered|doacross|single_copy|parallel_|.*_cancel).*|thrd_create|mq_.*|"
         "pipe2?|socket(pair)?|eventfd|sigwait.*|"
         "_Z.*(at_thread_exit|_Make_ready|_Sp_locker|synchronized_pool_resource).*",
         "assay_hides_order();"},
};

}  // namespace

Wrappers wrappers_for(std::set<std::string> undefined) {
  undefined.insert({"malloc", "free"});
  static const std::vector<std::regex> patterns = [] {
    std::vector<std::regex> all;
    all.reserve(kRules.size());
    for (const Rule& rule : kRules) all.emplace_back(rule.symbols);
    return all;
  }();
  constexpr size_t kLongestName = 255;
  Wrappers wrappers{kHelpers};
  for (const std::string& symbol : undefined) {
    const auto pattern = std::ranges::find_if(patterns, [&](const std::regex& own) {
      return symbol.size() <= kLongestName && std::regex_match(symbol, own);
    });
    if (pattern == patterns.end()) continue;
    const Rule& rule = kRules.at(pattern - patterns.begin());
    wrappers.options += fmt::format("{}--wrap={}", wrappers.options.empty() ? "" : ",", symbol);
    wrappers.text += fmt::format(
        R"(extern "C" Word __real_{0}({1});
extern "C" Word __wrap_{0}({1}) {{
  {2}
  const Word result = __real_{0}(a, b, c, d, e, f, g, h, i, j, k);
  {3}
  return result;
}}
)",
        symbol,
        "Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k",
        rule.before, rule.after);
  }
  return wrappers;
}

}  // namespace assay::cudart
