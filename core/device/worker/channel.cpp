#include "core/device/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace assay::worker {

using std::chrono::steady_clock;

Channel::~Channel() { close(socket_); }

void Channel::allow(std::chrono::duration<double> time) {
  // Any longer would overflow poll's count of milliseconds.
  const std::chrono::duration<double> longest = std::chrono::days(20);
  deadline_ = steady_clock::now() + duration_cast<steady_clock::duration>(std::min(time, longest));
}

size_t Channel::checked(size_t size) {
  if (size > size_t{1} << 30) throw Closed();
  return size;
}

void Channel::send_bytes(std::span<const std::byte> bytes) {
  if (bytes.size() <= incoming_.size()) {
    outgoing_.insert(outgoing_.end(), bytes.begin(), bytes.end());
    return;
  }
  flush();
  write_all(bytes);
}

void Channel::flush() {
  write_all(outgoing_);
  outgoing_.clear();
}

bool Channel::has_news(std::chrono::milliseconds time) {
  flush();
  pollfd request{socket_, POLLIN, 0};
  return !unread_.empty() || poll(&request, 1, static_cast<int>(time.count())) > 0;
}

void Channel::receive_bytes(std::span<std::byte> bytes) {
  flush();
  while (!bytes.empty()) {
    if (unread_.empty() && bytes.size() >= incoming_.size()) {
      bytes = bytes.subspan(read_some(bytes));
      continue;
    }
    if (unread_.empty()) unread_ = std::span(incoming_).first(read_some(incoming_));
    const size_t count = std::min(bytes.size(), unread_.size());
    std::ranges::copy(unread_.first(count), bytes.begin());
    unread_ = unread_.subspan(count);
    bytes = bytes.subspan(count);
  }
}

void Channel::write_all(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) throw Closed();
    if (count < 0) wait_for(POLLOUT);
    if (count > 0) bytes = bytes.subspan(count);
  }
}

size_t Channel::read_some(std::span<std::byte> bytes) {
  while (true) {
    const ssize_t count = recv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count > 0) return count;
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) throw Closed();
    wait_for(POLLIN);
  }
}

void Channel::wait_for(int16_t event) const {
  int milliseconds = -1;
  if (deadline_) {
    const auto left = ceil<std::chrono::milliseconds>(*deadline_ - steady_clock::now());
    milliseconds = static_cast<int>(std::max<int64_t>(left.count(), 0));
  }
  pollfd request{socket_, event, 0};
  if (poll(&request, 1, milliseconds) == 0) throw Late();
}

}  // namespace assay::worker
