// How a steward finds its job's head. Which of a host's addresses its peers can reach is unknown, so all are
// offered and tried at once, and the secret shows which connection has found the head.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

struct Contact {
  job::Identity identity;
  std::string machine;  // the head's kernel and network namespace, inside which the loopback address will do
  std::string host;
  int port = 0;
  Words addresses;

  // It holds the secret, so it travels in the environment or a launcher's store, and never on a command line.
  std::string encode() const;
  static std::optional<Contact> decode(std::string_view value);

  // The addresses to try from this process.
  Words candidates() const;
};

struct Door {
  job::Descriptor listener;  // does not block
  Contact contact;
};

// Listens on a free port for a new job. With an `interface`, only its addresses are offered, and "lo" listens
// nowhere else.
Result<Door> open_door(const std::string& interface);

}  // namespace shoal::launcher
