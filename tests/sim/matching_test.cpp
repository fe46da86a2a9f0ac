#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>

#include "p2p/queue.hpp"

namespace shoal::p2p {
namespace {

template <Holds kHolds>
struct Entry {
  Envelope envelope;
  typename Queue<Entry, kHolds>::Place place;
};

// The reference is the standard's rule, applied by walking a list from its oldest entry.
template <Holds kHolds>
void compare_with_linear_search(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const int values = 2 + static_cast<int>(random() % 30);
  const auto draw = [&](bool pattern) {
    const auto field = [&](int any) {
      return pattern && random() % 8 == 0 ? any : static_cast<int>(random() % values);
    };
    return Envelope{random() % 2, field(kAnySource), field(kAnyTag)};
  };
  Queue<Entry<kHolds>, kHolds> queue;
  std::list<Entry<kHolds>> all;
  for (int step = 0; step < 3000; ++step) {
    if (random() % 100 < (step / 500 % 2 == 0 ? 70U : 10U)) {
      queue.push(all.emplace_back(Entry<kHolds>{draw(kHolds == Holds::patterns)}));
      continue;
    }
    const Envelope wanted = draw(kHolds == Holds::messages);
    const auto expected = std::find_if(all.begin(), all.end(), [&](const auto& entry) {
      const Envelope& pattern = kHolds == Holds::patterns ? entry.envelope : wanted;
      const Envelope& message = kHolds == Holds::patterns ? wanted : entry.envelope;
      if (pattern.source != kAnySource && pattern.source != message.source) return false;
      if (pattern.tag != kAnyTag && pattern.tag != message.tag) return false;
      return pattern.context == message.context;
    });
    ASSERT_EQ(queue.find(wanted), expected == all.end() ? nullptr : &*expected) << "seed " << seed;
    if (expected == all.end()) continue;
    queue.remove(*expected);
    all.erase(expected);
    ASSERT_EQ(queue.empty(), all.empty());
  }
}

TEST(Matching, AMessageFindsTheOldestFittingReceive) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) compare_with_linear_search<Holds::patterns>(seed);
}

TEST(Matching, AReceiveFindsTheOldestFittingMessage) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) compare_with_linear_search<Holds::messages>(seed);
}

}  // namespace
}  // namespace shoal::p2p
