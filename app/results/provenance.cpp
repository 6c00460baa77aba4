#include "app/results/provenance.h"

#include <unistd.h>

#include <array>
#include <random>

#include "core/base/error.h"
#include "core/base/util/spawn.h"
#include "core/base/util/text.h"
#include "reports/dates.h"

namespace assay {
namespace {

/// Empty if it fails.
std::string ask_git(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "--no-optional-locks"});
  try {
    const Completed git = run_to_completion(arguments);
    return git.status == 0 ? std::string(trimmed(git.out)) : "";
  } catch (const Unavailable&) {
    return "";
  }
}

}  // namespace

std::optional<Commit> look_up_commit(const std::string& name) {
  const std::string answer =
      ask_git({"show", "--no-patch", "--no-show-signature", "--format=%H %ct", "--end-of-options",
               name + "^{commit}", "--"});
  const std::vector<std::string_view> words = split(answer, ' ');
  if (words.size() != 2) return std::nullopt;
  // A rebase gives many commits one second. A microsecond for each ancestor keeps their order.
  const std::string id(words[0]);
  const double ancestors = std::strtod(ask_git({"rev-list", "--count", id, "--"}).c_str(), nullptr);
  const double seconds = std::strtod(std::string(words[1]).c_str(), nullptr);
  return Commit{id, seconds + 1e-6 * ancestors};
}

Commit commit_for(const Options& options) {
  if (!options.commit.empty())
    return look_up_commit(options.commit).value_or(Commit{options.commit});
  std::optional<Commit> head = look_up_commit("HEAD");
  if (head && !ask_git({"status", "--porcelain", "--untracked-files=no"}).empty())
    head->id += RunRecord::kDirtySuffix;
  return head.value_or(Commit{});
}

std::optional<std::string> check_commit(const Options& options) {
  const std::string& name = options.commit;
  if (name.empty() || look_up_commit(name) || !look_up_commit("HEAD")) return std::nullopt;
  // Labels such as v1.3 or night-12 are bound to be close to others.
  if (name.size() > 3 && name.find_first_of("0123456789") == std::string::npos) {
    const std::string refs = ask_git({"for-each-ref", "--format=%(refname:short)"});
    std::vector<std::string> known{"HEAD"};
    for (const std::string_view ref : split(refs, '\n')) known.emplace_back(ref);
    if (const std::optional<std::string> meant = closest_to(name, known))
      throw InputError("--commit: git knows no {:?}; did you mean '{}'?", name, *meant);
  }
  return fmt::format(
      "git knows no commit {:?}, so that is only a label, and its runs are ordered by when they "
      "ran",
      name);
}

std::string machine_for(const Options& options) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return options.machine.empty() ? host.data() : options.machine;
}

RunRecord start_run(const Options& options, const std::string& command) {
  std::random_device entropy;
  const Commit commit = commit_for(options);
  return {.id = fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy()),
          .revision = 0,
          .command = command,
          .machine = machine_for(options),
          .commit = commit.id,
          .commit_time = commit.time,
          .started = current_time(),
          .seed = std::to_string(options.seed),
          .shard = options.shard,
          .is_named_after_host = options.machine.empty()};
}

}  // namespace assay
