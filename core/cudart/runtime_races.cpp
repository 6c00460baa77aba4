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
    report_race(
        work, earlier,
        fmt::format("{} {} {}{} and {} {} it{}", work.description, verb_for(work, accesses.access),
                    buffer ? buffer->describe(offset) : "a byte of pageable memory",
                    machine_.timeline.at(later_site), earlier.description,
                    verb_for(earlier, entry->accesses.access), machine_.timeline.at(earlier_site)));
  }
}

void Runtime::report_race(const Work& later, const Work& earlier, const std::string& both) {
  if (later.has_system_scope ? earlier.doer != Work::stream
                             : earlier.has_system_scope && later.doer != Work::stream) {
    throw Unavailable(
        "{}; the two may synchronise at system scope, which the simulator cannot check", both);
  }
  const bool is_guess =
      later.doer == Work::opaque_host_function || earlier.doer == Work::opaque_host_function;
  if (is_guess || (may_hide_order() && order_.is_before(earlier.turn, order_.ever_known()))) {
    leave_undecided(fmt::format(
        "{}; that may be a race, but {}", both,
        is_instrumented_
            ? "the host's threads may order it through a library or a pipe, which assay cannot see"
            : "assay follows threads and host functions only in code that it builds: give it all "
              "the source files"));
    return;
  }
  std::string_view remark = earlier.remark.empty() ? later.remark : earlier.remark;
  if (earlier.doer == Work::host_thread)
    remark = "the thread that issues the work must first wait for that one";
  if (earlier.turn.stream == later.turn.stream)
    remark = "the later kernel may start early, and has not yet run griddepcontrol.wait";
  report({FindingKind::race, "{}, with nothing to order them{}{}", both, remark.empty() ? "" : "; ",
          remark});
}

}  // namespace assay::cudart
