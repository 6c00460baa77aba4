#pragma once

// What a worker process and its parent say to each other. Both are built from the same source,
// so values travel as their bytes.

#include <chrono>
#include <stdexcept>

#include "core/device/hardware.h"

namespace assay::worker {

/// Marks a worker's command line, which goes on with its device's name and its threads.
inline constexpr std::string_view kFlag = "--serve-device";
/// The worker's end of the socket.
inline constexpr int kSocket = 3;

/// Each is answered with a Reply, but for `release`. Comments give what is sent, and what returns.
enum class Request : uint8_t {
  load,      ///< id, artifact
  allocate,  ///< id, bytes; the address
  release,   ///< id
  write,     ///< id, offset, bytes
  read,      ///< id, offset, count; bytes
  compare,   ///< id, bytes, copies; those that differ
  run,       ///< untimed commands, timed commands; seconds
};

/// Unless it is `done`, a message follows.
enum class Reply : uint8_t {
  done,
  build_error,
  launch_error,
  misaligned,
  fault,
  unavailable,
  lost
};

/// Something that a device queues.
struct Command {
  enum Kind : uint8_t { launch_kernel, copy_memory, poison_shared } kind;
  uint64_t id = 0;
  Launch launch;
  /// A launch's arguments; a copy's to, from and bytes; or the byte to poison shared memory with.
  std::vector<uint64_t> words;
};

/// One end of a socket, which it owns.
class Channel {
 public:
  struct Closed : std::exception {};
  struct Late : std::exception {};

  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// From now on, a transfer throws Late once this much time has passed.
  void allow(std::chrono::duration<double> time);

  /// Small pieces wait until something is received.
  void send_bytes(std::span<const std::byte> bytes);
  void receive_bytes(std::span<std::byte> bytes);

  template <class... Values>
  void send(const Values&... values) {
    (transfer<true>(const_cast<Values&>(values)), ...);
  }
  template <class Value>
  Value receive() {
    Value value{};
    transfer<false>(value);
    return value;
  }
  void flush();
  /// Whether something arrives within this time, or the other end closes.
  bool has_news(std::chrono::milliseconds time);

 private:
  /// One description of each type serves both directions.
  template <bool Sends, class Value>
  void transfer(Value& value) {
    const auto each = [&](auto&... members) { (transfer<Sends>(members), ...); };
    if constexpr (std::is_trivially_copyable_v<Value>) {
      transfer_raw<Sends>(std::span(&value, 1));
    } else if constexpr (std::is_same_v<Value, Artifact>) {
      each(value.target, value.format, value.entry_name, value.parameters, value.payload,
           value.launch.block, value.launch.shared_bytes);
    } else if constexpr (std::is_same_v<Value, ir::Parameter>) {
      each(value.dtype, value.is_buffer);
    } else if constexpr (std::is_same_v<Value, Command>) {
      each(value.kind, value.id, value.launch, value.words);
    } else if constexpr (requires { value.members(); }) {
      std::apply(each, value.members());
    } else if constexpr (requires { value.has_value(); }) {
      bool has_value = value.has_value();
      each(has_value);
      if (has_value) each(Sends ? *value : value.emplace());
    } else if constexpr (requires { value.valueless_by_exception(); }) {
      size_t index = value.index();
      each(index);
      if constexpr (!Sends) choose(value, index);
      std::visit(each, value);
    } else if constexpr (requires { value.second; }) {
      each(value.first, value.second);
    } else if constexpr (requires { typename Value::key_type; }) {
      transfer_sorted<Sends>(value);
    } else {
      transfer_list<Sends>(value);
    }
  }

  template <bool Sends, class Span>
  void transfer_raw(Span span) {
    if constexpr (Sends) {
      send_bytes(std::as_bytes(span));
    } else {
      receive_bytes(std::as_writable_bytes(span));
    }
  }

  template <bool Sends, class Value>
  void transfer_list(Value& value) {
    size_t size = value.size();
    transfer<Sends>(size);
    if constexpr (!Sends) value.resize(checked(size));
    if constexpr (std::is_trivially_copyable_v<typename Value::value_type>) {
      transfer_raw<Sends>(std::span(value));
    } else {
      for (auto& item : value) transfer<Sends>(item);
    }
  }

  /// A set or a map travels as a list of its items.
  template <bool Sends, class Value>
  void transfer_sorted(Value& value) {
    const auto item_like = [] {
      if constexpr (requires { typename Value::mapped_type; }) {
        return std::pair<typename Value::key_type, typename Value::mapped_type>();
      } else {
        return typename Value::key_type();
      }
    };
    std::vector<decltype(item_like())> items(value.begin(), value.end());
    transfer<Sends>(items);
    if constexpr (!Sends) value.insert(items.begin(), items.end());
  }

  template <class... Kinds>
  static void choose(std::variant<Kinds...>& value, size_t index) {
    if (index >= sizeof...(Kinds)) throw Closed();
    size_t own = 0;
    ((own++ == index ? void(value.template emplace<Kinds>()) : void()), ...);
  }

  /// A worker whose memory is damaged may send any length.
  static size_t checked(size_t size);
  void write_all(std::span<const std::byte> bytes);
  size_t read_some(std::span<std::byte> bytes);
  void wait_for(int16_t event) const;

  int socket_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::vector<std::byte> outgoing_;
  std::array<std::byte, 4096> incoming_{};
  std::span<const std::byte> unread_;
};

}  // namespace assay::worker
