#include "core/sim/attempts.h"

#include "core/sim/fault.h"

namespace assay::sim {

void attempt_launch(Machine& machine, const Launch& launch,
                    const std::function<void(bool keeps_order)>& attempt) {
  RaceNotes& notes = machine.review.notes;
  notes.begin_launch(launch, notes.has_races() && machine.may_be_tainted());
  const WriteRaces writes = machine.review.writes;
  for (bool keeps_order = false;;) {
    const int64_t steps = machine.steps;
    // A read that was found to race only after its value was used may be the cause of anything.
    try {
      attempt(keeps_order);
      notes.require_all_reads();
      if (!notes.take_late_reads()) return;
    } catch (const NeedsOrder&) {
      keeps_order = true;
      machine.steps = steps;
    } catch (const Retry&) {
      notes.take_late_reads();
      machine.steps = steps;
    } catch (const Restart&) {
      notes.take_late_reads();
    } catch (const Fault& fault) {
      if (fault.kind() == FindingKind::race || !notes.take_late_reads()) throw;
    } catch (const Abandoned&) {
      if (!notes.take_late_reads()) throw;
    }
    machine.roll_back();
    machine.review.writes = writes;
  }
}

}  // namespace assay::sim
