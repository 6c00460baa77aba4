#include <gmock/gmock.h>

#include <cstring>

#include "core/base/error.h"
#include "core/cudart/fatbin.h"
#include "core/cudart/stream_order.h"

namespace assay::cudart {
namespace {

template <class T>
void put_field(std::string& bytes, size_t at, T value) {
  std::memcpy(&bytes[at], &value, sizeof value);
}

/// Each text is PTX for the architecture that it is paired with.
std::string fatbin_of(const std::vector<std::pair<int32_t, std::string>>& texts) {
  std::string bytes(16, '\0');
  for (const auto& [capability, text] : texts) {
    std::string header(64, '\0');
    put_field<uint16_t>(header, 0, 1);
    put_field<uint32_t>(header, 4, header.size());
    put_field<uint64_t>(header, 8, text.size());
    put_field(header, 28, capability);
    bytes += header + text;
  }
  put_field<uint32_t>(bytes, 0, 0xba55ed50);
  put_field<uint16_t>(bytes, 6, 16);
  put_field<uint64_t>(bytes, 8, bytes.size() - 16);
  return bytes;
}

TEST(Fatbin, GivesTheNewestPtxThatTheGpuCanRun) {
  const std::string bytes = fatbin_of({{80, "ampere"}, {100, "blackwell"}, {86, "later ampere"}});
  EXPECT_EQ(read_fatbin(bytes, 80).ptx, "ampere");
  EXPECT_EQ(read_fatbin(bytes, 90).ptx, "later ampere");
  EXPECT_THAT([&] { read_fatbin(bytes, 75); },
              testing::ThrowsMessage<Unavailable>(testing::HasSubstr("--arch sm_80")));
}

TEST(Fatbin, IsRefusedWhereverItIsCut) {
  const std::string bytes = fatbin_of({{80, "ampere"}});
  for (size_t size = 4; size < bytes.size(); ++size)
    EXPECT_THROW(read_fatbin(bytes.substr(0, size), 80), InputError) << size;
}

class Streams : public testing::Test {
 protected:
  Streams() {
    order.create(kFirst, true, "first");
    order.create(kSecond, true, "second");
    order.create(kApart, false, "apart");
  }
  bool precedes(Turn turn, Handle stream) const {
    return order.is_before(turn, order.ahead_of(stream));
  }

  static constexpr Handle kFirst = 101;
  static constexpr Handle kSecond = 102;
  static constexpr Handle kApart = 103;
  StreamOrder order;
};

TEST_F(Streams, WorkOnTheLegacyStreamJoinsOnlyTheBlockingOnes) {
  const Turn first = order.enqueue(kFirst);
  const Turn apart = order.enqueue(kApart);
  EXPECT_FALSE(precedes(first, kSecond));
  order.enqueue(kLegacyStream);
  EXPECT_TRUE(precedes(first, kSecond));
  EXPECT_FALSE(precedes(first, kApart));
  EXPECT_FALSE(precedes(apart, kSecond));
}

TEST_F(Streams, TheHostPassesOnWhatItHasWaitedFor) {
  const Turn earlier = order.enqueue(kFirst);
  const Clock event = order.wait(kFirst);
  const Turn later = order.enqueue(kFirst);
  order.wait_on_host(event);
  EXPECT_TRUE(precedes(earlier, kApart));
  EXPECT_FALSE(precedes(later, kApart));
}

TEST_F(Streams, WorkIsForgottenOnlyOnceEveryThreadHasWaitedForIt) {
  const Turn turn = order.enqueue(kFirst);
  order.set_threads({{}, {}});
  order.wait_on_host(order.ahead_of(kFirst));
  const Clock waiter = order.host();
  EXPECT_TRUE(precedes(turn, kApart));
  order.set_threads({{}, waiter});
  EXPECT_FALSE(precedes(turn, kApart));
  order.set_threads({waiter, waiter});
  EXPECT_TRUE(order.is_before_all_threads(turn));
}

TEST_F(Streams, OnlyAKernelThatTriggersItsDependentsOverlapsThem) {
  const Turn plain = order.enqueue(kFirst);
  EXPECT_TRUE(order.is_before(plain, order.ahead_of_early_start(kFirst)));
  const Turn triggering = order.enqueue(kFirst, true);
  EXPECT_FALSE(order.is_before(triggering, order.ahead_of_early_start(kFirst)));
}

}  // namespace
}  // namespace assay::cudart
