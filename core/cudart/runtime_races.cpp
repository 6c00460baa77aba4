// Races between two streams, or a stream and the host.

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

std::string_view verb_for(const Work& work, sim::Access access) {
  return work.verb.empty() ? verb_of(access) : work.verb;
}

}  // namespace

void Runtime::note(const std::shared_ptr<const Work>& work, const Clock& after,
                   sim::ShadowBuffer& buffer, sim::Accesses accesses) {
  // The two ends of a copy may lie in one buffer.
  Clock with_own = after;
  with_own[work->turn.stream] = work->turn.number;
  report_races(*work, with_own, &buffer, accesses);
  log_.add(buffer.id(), {work, std::move(accesses)});
}

void Runtime::report_races(const Work& work, const Clock& after, const sim::ShadowBuffer* buffer,
                           const sim::Accesses& accesses) {
  for (const auto& [entry, offset, earlier_site, later_site] :
       log_.find_conflicts(buffer ? buffer->id() : WorkLog::kPageable, work, accesses, after)) {
    const Work& earlier = *entry->work;
    const bool is_hinted = order_.may_be_before(earlier.turn, after);
    // Between host code and host code, in memory that CUDA does not know, any signal is enough.
    if (is_hinted && buffer == nullptr && work.doer != Work::stream) continue;
    report_race(
        work, earlier, is_hinted,
        fmt::format("{} {} {}{} and {} {} it{}", work.description, verb_for(work, accesses.access),
                    buffer ? buffer->describe(offset) : "a byte of pageable memory",
                    machine_.timeline.at(later_site), earlier.description,
                    verb_for(earlier, entry->accesses.access), machine_.timeline.at(earlier_site)));
  }
}

std::string_view Runtime::find_doubt(const Work& later, const Work& earlier, bool is_hinted) const {
  const bool is_guess =
      later.doer == Work::opaque_host_function || earlier.doer == Work::opaque_host_function;
  const bool may_be_known = earlier.doer != Work::stream || order_.was_missed(earlier.turn) ||
                            order_.is_before(earlier.turn, order_.ever_known());
  if (!is_instrumented_ && (is_guess || may_be_known)) return kOnlyInBuiltCode;
  if (is_guess) return "a library has made that write, and assay cannot tell on which thread";
  if (is_hinted) {
    return "a host function has signalled in between, and assay cannot tell whether the host "
           "would have waited for that: wait for the stream, or for an event";
  }
  if (has_hidden_order_ && may_be_known) {
    return "the host's threads may order it by means that assay cannot see, such as a pipe, a "
           "fence, a library, or OpenMP's tasks and ordered regions";
  }
  return "";
}

void Runtime::report_race(const Work& later, const Work& earlier, bool is_hinted,
                          const std::string& both) {
  if (later.has_system_scope ? earlier.doer != Work::stream
                             : earlier.has_system_scope && later.doer != Work::stream) {
    throw Unavailable(
        "{}; the two may synchronise at system scope, which the simulator cannot check", both);
  }
  if (const std::string_view doubt = find_doubt(later, earlier, is_hinted); !doubt.empty()) {
    leave_undecided(fmt::format("{}; that may be a race, but {}", both, doubt));
    return;
  }
  std::string_view remark = earlier.remark.empty() ? later.remark : earlier.remark;
  if (earlier.doer == Work::host_function && later.doer == Work::stream) remark = "";
  if (earlier.doer == Work::host_thread)
    remark = "the thread that issues the work must first wait for that one";
  if (earlier.doer != Work::host_thread && order_.was_missed(earlier.turn))
    remark = "a wait does not cover what another thread may not have issued yet";
  if (earlier.turn.stream == later.turn.stream)
    remark = "the later kernel may start early, and has not yet run griddepcontrol.wait";
  report({FindingKind::race, "{}, with nothing to order them{}{}", both, remark.empty() ? "" : "; ",
          remark});
}

}  // namespace assay::cudart
