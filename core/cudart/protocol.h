#pragma once

// What a CUDA program asks of the simulator. The stand-in for the runtime, in library/, turns each
// call of NVIDIA's interface into these requests. Runtime, in assay's own process, carries them
// out.

#include <csignal>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "core/cudart/clock.h"
#include "core/sim/architecture.h"
#include "core/sim/ptx/launch_attributes.h"
#include "core/sim/tensor_map.h"

namespace assay::cudart {

/// The descriptor on which a program finds its socket. The variable tells it that it has one.
inline constexpr int kSocket = 200;
inline constexpr const char* kSocketVariable = "ASSAY_CUDART";

/// A child that the program has forked ends the program with this if it calls CUDA.
inline constexpr int kForkSignal = SIGSYS;

/// These are cudaError_t's values. The driver's CUresult has the same for all that it can give.
// NOLINTNEXTLINE(performance-enum-size): C code receives it as an int.
enum class Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_configuration = 9,
  invalid_pitch = 12,
  invalid_symbol = 13,
  invalid_direction = 21,
  invalid_function = 98,
  invalid_device = 101,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  out_of_resources = 701,
  assertion = 710,
  already_registered = 712,
  not_registered = 713,
  misaligned_address = 716,
  launch_failure = 719,
  cooperative_too_large = 720,
  not_permitted = 800,
  not_supported = 801,
  capture_unsupported = 900,
  capture_unjoined = 904,
  capture_implicit = 906,
  invalid_cluster_size = 912,
};

/// It is cudaStreamLegacy too.
inline constexpr Handle kLegacyStream = 1;

enum class MemoryKind : uint8_t {
  pageable,
  pinned,
  registered,
  managed,
  device,
  /// From cudaMallocAsync.
  pooled,
};

constexpr bool is_on_host(MemoryKind kind) { return kind <= MemoryKind::managed; }

/// New pinned and managed memory is filled with this word, a NaN, to tell what has been written.
inline constexpr uint32_t kUnwrittenWord = 0x7fc5a5e1;

/// An instruction in a program or a shared library, at the address that its file gives it.
struct CodeAddress {
  std::string file;
  uint64_t offset = 0;

  auto members() { return std::tie(file, offset); }
};

/// A fatbin or the text of PTX, in the program's memory.
struct Image {
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint64_t hash = 0;
};

/// Addresses in the program.
struct Range {
  uint64_t begin;
  uint64_t end;

  auto operator<=>(const Range&) const = default;
};

struct Region {
  uint64_t address = 0;
  int64_t bytes = 0;
  MemoryKind kind = MemoryKind::pageable;
};

struct KernelInfo {
  struct Resources {
    int64_t static_shared = 0;
    int64_t most_dynamic_shared = 0;
    int64_t local_bytes = 0;
    int most_threads = 0;
    /// Of each thread. 0 if the program has no machine code that would tell.
    int registers = 0;
    /// The architecture that its PTX was compiled for.
    int ptx_capability = 0;
    /// As its directive or an attribute has set it.
    std::optional<Dim3> required_cluster;
    bool needs_cluster = false;
    bool allows_large_clusters = false;
  };

  Handle handle = 0;
  Resources resources;
  std::vector<int64_t> parameter_bytes;

  auto members() { return std::tie(handle, resources, parameter_bytes); }
};

/// A function of a library, and a word for each of its arguments.
struct Invocation {
  std::string function;
  std::vector<uint64_t> words;

  auto members() { return std::tie(function, words); }
};

/// Each function of a library has a thunk, whose name has this before its own. A thunk gives the
/// text of an exception, or null.
inline constexpr const char* kThunkPrefix = "assay_call_";
using Thunk = const char* (*)(const uint64_t* words, uint64_t* result);

struct Nothing {};

// The requests. Each names its Reply.

struct DescribeGpu {
  using Reply = sim::Architecture;
};

struct CountFreeMemory {
  using Reply = uint64_t;
};

struct Allocate {
  using Reply = uint64_t;
  MemoryKind kind;
  uint64_t bytes;
  /// The program itself makes the memory that lies on the host.
  uint64_t host_address = 0;
  Handle stream = 0;
};

/// `kind` is that which the call is meant for. The reply is what was freed.
struct Free {
  using Reply = Region;
  MemoryKind kind;
  uint64_t address;
  Handle stream = 0;
};

struct DescribePointer {
  using Reply = Region;
  uint64_t address;
};

/// Rows of bytes, `pitch` apart.
struct Rows {
  uint64_t address;
  uint64_t pitch = 0;
  /// For pageable memory: the bytes from there to the end of its block on the heap, if that is
  /// known.
  uint64_t room = UINT64_MAX;
};

struct Copy {
  using Reply = Nothing;
  /// These are cudaMemcpyKind's values.
  // NOLINTNEXTLINE(performance-enum-size): C code passes it as an int.
  enum Direction : int { host_to_host, to_device, to_host, device_to_device, inferred };

  Rows to;
  Rows from;
  uint64_t width;
  uint64_t height;
  Direction direction;
  Handle stream;
  bool is_async;
};

struct Fill {
  using Reply = Nothing;
  Rows to;
  uint64_t width;
  uint64_t height;
  uint32_t value;
  int value_bytes;
  Handle stream;
  bool is_async;
};

struct FindVariable {
  using Reply = Region;
  Image image;
  std::string name;
  /// For a `__managed__` variable: where the host keeps it.
  uint64_t host_address = 0;

  auto members() { return std::tie(image, name, host_address); }
};

struct FindKernel {
  using Reply = KernelInfo;
  Image image;
  std::string name;

  auto members() { return std::tie(image, name); }
};

struct AllowSharedMemory {
  using Reply = Nothing;
  Handle kernel;
  int64_t dynamic_bytes;
};

struct LaunchKernel {
  using Reply = Nothing;
  struct Shape {
    Launch launch;
    ptx::LaunchAttributes attributes;
  };

  Handle kernel;
  Shape shape;
  Handle stream;
  /// Each parameter starts a new word.
  std::vector<uint64_t> words;

  auto members() { return std::tie(kernel, shape, stream, words); }
};

/// The program makes a tensor map itself, and asks whether the driver would.
struct CheckTensorMap {
  using Reply = Nothing;
  sim::TensorMap map;
};

struct CreateStream {
  using Reply = Handle;
  bool is_blocking;
  bool is_per_thread = false;
};

struct CreateEvent {
  using Reply = Handle;
  bool has_timing;
};

struct Destroy {
  using Reply = Nothing;
  Handle handle;
};

struct RecordEvent {
  using Reply = Nothing;
  Handle event;
  Handle stream;
};

struct WaitForEvent {
  using Reply = Nothing;
  Handle event;
  Handle stream;
};

/// For a stream or an event.
struct Synchronize {
  using Reply = Nothing;
  static constexpr Handle kWholeDevice = ~Handle{0};

  Handle handle;
  /// Whether the host only asks, and does not wait.
  bool is_query = false;
};

struct MeasureTime {
  using Reply = float;
  Handle start;
  Handle end;
};

/// A host function's own thread sends this before it runs. The reply is its stream.
struct BeginCallback {
  using Reply = Handle;
  Handle stream;
};

/// It has returned, and its memory may be compared.
struct FinishCallback {
  using Reply = Nothing;
};

/// Comes next, from the thread that has launched it, with the record of every store that the
/// comparison may have seen.
struct EndCallback {
  using Reply = Nothing;
  /// Its thread's last.
  Clock clock;

  auto members() { return std::tie(clock); }
};

/// Only tells of the host's threads, as every question does.
struct Update {
  using Reply = Nothing;
};

/// The reply is the graph that is being captured on the stream, or 0.
struct Capture {
  using Reply = Handle;
  enum Step : uint8_t { begin, ask, end };

  Step step;
  Handle stream;
  /// Whether its mode forbids all threads the calls that cannot be captured.
  bool is_global = false;
};

struct LaunchGraph {
  using Reply = Nothing;
  Handle graph;
  Handle stream;
};

struct ResetDevice {
  using Reply = Nothing;
};

/// The host has touched bytes that it was told to watch.
struct HostAccess {
  using Reply = Nothing;
  uint64_t address;
  bool is_write;
};

/// The host is about to read a kUnwrittenWord.
struct UnwrittenRead {
  using Reply = Nothing;
  uint64_t address;
  /// Whether it takes raw bytes, as to hash them or write them to a file.
  bool may_take_padding;
};

/// The program is about to die of a signal.
struct Crash {
  using Reply = Nothing;
  /// Whether it used an address that no process can have, as those of device memory are.
  bool is_far;
};

/// The program cannot go on, as the stand-in lacks this.
struct Lack {
  using Reply = Nothing;
  std::string what;

  auto members() { return std::tie(what); }
};

/// A library is ready for a call, and tells how its last one ended.
struct AwaitCall {
  using Reply = Invocation;
  uint64_t result = 0;
  std::optional<std::string> exception;

  auto members() { return std::tie(result, exception); }
};

using Request =
    std::variant<DescribeGpu, CountFreeMemory, Allocate, Free, DescribePointer, Copy, Fill,
                 FindVariable, FindKernel, AllowSharedMemory, LaunchKernel, CheckTensorMap,
                 CreateStream, CreateEvent, Destroy, RecordEvent, WaitForEvent, Synchronize,
                 MeasureTime, BeginCallback, FinishCallback, EndCallback, Update, Capture,
                 LaunchGraph, ResetDevice, HostAccess, UnwrittenRead, Crash, Lack, AwaitCall>;

using Reply =
    std::variant<Nothing, uint64_t, float, Region, KernelInfo, sim::Architecture, Invocation>;

/// What one instruction of host code has done to memory that it was told to record.
struct RecordedAccess {
  enum Kind : uint8_t {
    read,
    write,
    // After any of these, what was done to the memory no longer counts.
    free,
    free_frame,
    allocate,
  };

  Kind kind;
  /// Whether it is atomic or volatile.
  bool is_signal;
  std::vector<CodeAddress> callers;
  /// They are in order, and do not overlap.
  std::vector<Range> ranges;

  auto members() { return std::tie(kind, is_signal, callers, ranges); }
};

/// What a thread has done between two points at which it met another, or the simulator.
struct Epoch {
  Handle thread;
  /// It holds this epoch's own number too.
  Clock clock;
  bool is_in_callback;
  std::vector<RecordedAccess> accesses;

  auto members() { return std::tie(thread, clock, is_in_callback, accesses); }
};

struct HostThreads {
  /// Of each living thread. The first is that of the one that asks, unless it has ended.
  std::vector<Clock> clocks;
  /// Those since the last question, the oldest first.
  std::vector<Epoch> epochs;
  /// Whether a host function asks.
  bool is_in_callback = false;
  /// Whether the threads may order each other by means that the stand-in does not see.
  bool may_hide_order = false;

  auto members() { return std::tie(clocks, epochs, is_in_callback, may_hide_order); }
};

struct Question {
  /// The function of NVIDIA's interface that was called.
  std::string function;
  /// Where from, the innermost first.
  std::vector<CodeAddress> callers;
  Request request;
  HostThreads threads;

  auto members() { return std::tie(function, callers, request, threads); }
};

/// Bytes of the host's that no thread has waited for, or that a kernel has left unwritten. Their
/// pages are protected.
struct Watch {
  uint64_t begin;
  uint64_t end;
  bool is_written;

  bool operator==(const Watch&) const = default;
};

struct Answer {
  Status status = Status::success;
  Reply reply;
  /// What kernels have printed.
  std::string printed;
  /// What the thread that has asked now comes after.
  Clock clock;
  /// All of them, if they have changed.
  std::optional<std::vector<Watch>> watches;
  /// Likewise, where instrumented code is to record its accesses. They are in order, and apart.
  std::optional<std::vector<Range>> recorded;

  auto members() { return std::tie(status, reply, printed, clock, watches, recorded); }
};

/// What the program is told after a Question. Comments give what follows.
enum class Order : uint8_t {
  answer,  ///< An Answer.
  read,    ///< An address and a count. The program sends those bytes.
  write,   ///< An address, a count, and the bytes.
  stop,
};

}  // namespace assay::cudart
