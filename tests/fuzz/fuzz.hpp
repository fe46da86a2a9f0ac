// Seeded inputs that are nearly right. TEST_FUZZ_FACTOR multiplies their number.
#pragma once

#include <cstdlib>
#include <string>

#include "datatype/basics.hpp"

namespace shoal {

using Corpus = std::vector<std::string>;

// Calls `accepts(random)` for each seed. Inputs that are all refused, or all accepted, would show little.
template <class Accepts>
void fuzz(int inputs, const Accepts& accepts) {
  if (const char* factor = std::getenv("TEST_FUZZ_FACTOR")) inputs *= std::atoi(factor);
  int accepted = 0;
  for (int seed = 0; seed < inputs && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    accepted += accepts(random);
  }
  EXPECT_GT(accepted, inputs / 50);
  EXPECT_LT(accepted, inputs - inputs / 50);
}

// Up to three changes, some with pieces of the corpus.
inline std::string mutate(Random& random, std::string input, const Corpus& corpus) {
  static const Corpus numbers{
      "0", "-1", "65536", "65537", "2147483647", "2147483648", "99999999999999999999"};
  constexpr std::string_view kMarks{" \t\r\n\\\"'#:=,-+@[]();%.\0\x7f\x80\xff", 25};
  for (auto changes = random.between(0, 3); changes > 0; --changes) {
    const auto at = random.between(0, std::ssize(input));
    const std::string other = random.pick(corpus);
    switch (random.between(0, 5)) {
      case 0:
        input.erase(at, random.between(1, 1 << random.between(0, 6)));
        break;
      case 1:
        input.insert(at, other, random.between(0, std::ssize(other)), random.between(1, 20));
        break;
      case 2:
        input.replace(at, random.between(0, 2), random.pick(numbers));
        break;
      case 3:
        input.replace(at, random.between(0, 1), 1, random.pick(kMarks));
        break;
      default:
        input.replace(at, 1, 1, static_cast<char>(random.bits()));
    }
  }
  return input;
}

inline std::string mutate(Random& random, const Corpus& corpus) {
  return mutate(random, random.pick(corpus), corpus);
}

}  // namespace shoal
