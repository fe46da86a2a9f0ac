// What follows from a job's secret, which itself never crosses Shoal's own links. The cryptography is
// libsodium's.
#pragma once

#include "job/protocol.hpp"

namespace shoal::launcher {

// The same on every node, and of no use in finding the job's own.
job::Identity identity_of_round(const job::Identity& job, int round);

// Encrypts and authenticates one direction of one connection. A message that is changed, dropped, replayed or
// reordered does not open.
class Cipher {
 public:
  using Salt = std::array<char, 16>;
  static constexpr std::size_t kOverhead = 16;

  static Salt draw_salt();
  // Each end draws one salt for the connection. `upward` is towards the head.
  Cipher(const job::Secret& secret, const Salt& senders, const Salt& receivers, bool upward);

  std::string seal(std::string_view message);
  std::optional<std::string> open(std::string_view sealed);

 private:
  std::array<unsigned char, 32> key_{};
  std::array<unsigned char, 24> counter_{};
};

}  // namespace shoal::launcher
