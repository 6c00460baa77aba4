// Takes a program's requests, and tells how it ended.

#include "core/cudart/runtime.h"

#include <fmt/ranges.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <regex>

#include "core/base/util/hash.h"
#include "core/base/util/spawn.h"
#include "core/base/util/text.h"
#include "core/cudart/source_lines.h"

namespace assay::cudart {
namespace {

using worker::Channel;

// What starting a process and answering a request cost, in steps of the simulator.
constexpr int64_t kStepsToStart = 10'000;
constexpr int64_t kStepsPerRequest = 200;

/// "cudaMemcpy" for the symbols cudaMemcpy_ptds and cudaMemcpy_v2.
std::string as_in_source(const std::string& symbol) {
  return symbol.substr(0, symbol.find('_', 2));
}

Status status_of(sim::Halt halt) {
  switch (halt) {
    case sim::Halt::none: return Status::success;
    case sim::Halt::illegal_address: return Status::illegal_address;
    case sim::Halt::misaligned_address: return Status::misaligned_address;
    case sim::Halt::assertion: return Status::assertion;
    default: return Status::launch_failure;
  }
}

}  // namespace

std::string id_of_place(const Finding& finding) {
  static const std::regex line(R"([^ (]{1,255}:\d+)");
  constexpr size_t kLongest = 4096;
  // What an undefined value is first used for may differ from case to case.
  std::string message = finding.message.substr(0, kLongest);
  message = message.substr(0, message.find("; "));
  if (const size_t origin = message.find("undefined value: "); origin != std::string::npos)
    message.erase(0, origin);
  const std::set<std::string> lines(
      std::sregex_token_iterator(message.begin(), message.end(), line), {});
  std::erase_if(message, [](unsigned char c) { return std::isalpha(c) == 0; });
  const std::string where = lines.empty() ? message : fmt::to_string(fmt::join(lines, " "));
  return digest(fmt::format("{} {}", name_of(finding.kind), where)).substr(0, 8);
}

Runtime& Runtime::on(SimulatedGpu& gpu) {
  if (!gpu.guest) gpu.guest = std::make_unique<Runtime>(gpu);
  return dynamic_cast<Runtime&>(*gpu.guest);
}

Runtime::Runtime(SimulatedGpu& gpu) : gpu_(gpu), machine_(gpu.machine()) {
  machine_.review.faults.goes_on = gpu.on_finding != nullptr;
  machine_.on_reach = [this](sim::ShadowBuffer& buffer) { fetch(buffer); };
  machine_.may_hold_padding = [this](sim::ShadowBuffer& own) {
    return may_be_copying_padding(own);
  };
}

void Runtime::report(const sim::Fault& fault, std::string_view context) {
  if (!machine_.review.faults.goes_on)
    throw sim::Fault(fault.kind(), "{}{}", fault.what(), context);
  if (halt_ == Status::success) halt_ = status_of(fault.halt());
  Finding finding = fault.finding();
  const std::string id = id_of_place(finding);
  finding.message += context;
  if (reported_.insert(id).second) gpu_.on_finding(finding);
}

void Runtime::refuse(Status status, const sim::Fault& fault) {
  report(sim::Fault(fault.kind(), sim::Halt::none, "{}", fault.what()));
  throw Refusal(status);
}

void Runtime::leave_undecided(const std::string& reason) {
  if (!is_whole_program_) throw Unavailable("{}", reason);
  if (first_doubt_.empty()) first_doubt_ = reason;
}

std::optional<std::string> Runtime::run(const Program& program,
                                        const std::vector<std::string>& arguments) {
  HostProcess host(program, arguments, HostProcess::whole_program);
  is_whole_program_ = true;
  is_instrumented_ = program.is_instrumented;
  try {
    serve(host, std::nullopt);
    throw Unavailable("{} is a library, and has no main", program.name);
  } catch (const Channel::Closed&) {
    const int status = host.wait();
    if (status != 0) return describe_death("the program", status);
    if (!first_doubt_.empty()) throw Unavailable("{}", first_doubt_);
    return std::nullopt;
  } catch (const Error&) {
    host.stop();
    throw;
  }
}

uint64_t Runtime::call(const Program& library, const Invocation& invocation) {
  const auto [found, is_new] = libraries_.try_emplace(
      library.file, library, std::vector<std::string>(), HostProcess::library);
  HostProcess& host = found->second;
  has_statics_ = has_statics_ || library.has_statics;
  is_instrumented_ = library.is_instrumented;
  callback_.reset();
  try {
    if (is_new) {
      machine_.steps += kStepsToStart;
      // The caller's thread goes on in this process.
      const Clock caller = order_.host();
      serve(host, gpu_.time_limit());
      order_.wait_on_host(caller);
    }
    host_ = &host;
    host.answer(finish_answer({.reply = invocation}));
    const AwaitCall ending = serve(host, gpu_.time_limit());
    if (ending.exception) {
      throw sim::Fault(FindingKind::crash, "{} threw an exception: {}", library.name,
                       printable(*ending.exception));
    }
    return ending.result;
  } catch (const Channel::Closed&) {
    const int status = host.wait();
    libraries_.erase(found);
    throw sim::Fault(FindingKind::crash, "{}",
                     describe_death("the host code of " + library.name, status));
  } catch (const Channel::Late&) {
    libraries_.erase(found);
    throw sim::Fault(FindingKind::timeout, "the host code of {} does not end", library.name);
  } catch (const Error&) {
    libraries_.erase(found);
    throw;
  }
}

std::string Runtime::describe_death(const std::string& name, int status) const {
  if (WIFSIGNALED(status) && WTERMSIG(status) == kForkSignal)
    throw Unavailable(
        "{} uses CUDA in a process that it has forked, which the simulator cannot serve", name);
  if (is_in_call_)
    return fmt::format("{} {} in {}, which was given a bad pointer to host memory", name,
                       describe_ending(status), call());
  return fmt::format("{} {}{}", name, describe_ending(status), crash_);
}

AwaitCall Runtime::serve(HostProcess& host, std::optional<double> time_limit) {
  // Host code runs at its own speed, on a machine that may be busy.
  constexpr double kHostSeconds = 10;
  host_ = &host;
  for (int64_t requests = 1;; ++requests) {
    is_in_call_ = false;
    Question question = host.next_question(
        std::chrono::duration<double>(time_limit ? *time_limit + kHostSeconds : HUGE_VAL));
    follow_threads(std::move(question.threads));
    if (auto* ready = std::get_if<AwaitCall>(&question.request)) return std::move(*ready);
    machine_.steps += kStepsPerRequest;
    most_requests_ = std::max(most_requests_, requests);
    if (time_limit && static_cast<double>(requests) > *time_limit * kRequestsPerSecond)
      throw Channel::Late();
    is_in_call_ = !std::holds_alternative<Crash>(question.request);
    host.answer(finish_answer(answer(question)));
  }
}

Answer Runtime::answer(Question& question) {
  function_ = as_in_source(question.function);
  callers_ = std::move(question.callers);
  place_ = place_of(callers_);
  try {
    if (is_in_callback_ && !function_.empty()) {
      refuse(Status::not_permitted,
             {FindingKind::invalid_launch, "{} is called from a host function, which CUDA forbids",
              call()});
    }
    return {.reply = carry_out(question.request)};
  } catch (const Refusal& refusal) {
    return {refusal.status};
  }
}

Reply Runtime::ask(Request request, std::string function, std::string place) {
  function_ = std::move(function);
  place_ = std::move(place);
  try {
    return carry_out(request);
  } catch (const Refusal&) {
    // Its finding has been passed on.
    return {};
  }
}

Reply Runtime::carry_out(Request& request) {
  if (!captures_.empty() && capture(request)) return {};
  return std::visit([this](const auto& own) { return Reply(this->handle(own)); }, request);
}

Answer Runtime::finish_answer(Answer answer) {
  if (std::exchange(has_waited_, false)) {
    answer.printed = std::exchange(printed_, {});
    is_halt_known_ = halt_ != Status::success;
  }
  // The work is still done, so that a program which ignores its errors shows its other faults too.
  if (is_halt_known_) answer.status = halt_;
  answer.clock = order_.host();
  if (std::vector<Watch> watches = find_watches(); watches != host_->watches)
    answer.watches = host_->watches = std::move(watches);
  if (std::vector<Range> recorded = find_recorded_ranges(); recorded != host_->recorded)
    answer.recorded = host_->recorded = std::move(recorded);
  return answer;
}

sim::Architecture Runtime::handle(const DescribeGpu& /*request*/) const {
  return machine_.architecture;
}

Nothing Runtime::handle(const Crash& crash) {
  crash_ = place_;
  if (crash.is_far) crash_ += "; it may have used a pointer to device memory";
  return {};
}

Nothing Runtime::handle(const Lack& lack) const {
  const bool is_symbol = lack.what.find(' ') == std::string::npos;
  throw ptx::Unsupported(place_.empty() ? "the host code" : place_.substr(std::strlen(" at ")),
                         is_symbol ? as_in_source(lack.what) : lack.what);
}

}  // namespace assay::cudart
