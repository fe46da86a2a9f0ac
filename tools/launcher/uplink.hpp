// A steward's side of its link to the head.
#pragma once

#include <memory>

#include "launcher/contact.hpp"
#include "launcher/link.hpp"
#include "launcher/messages.hpp"

namespace shoal::launcher {

class Uplink {
 public:
  explicit Uplink(Loop& loop) : loop_(loop) {}

  // To the head that SHOAL_JOB names.
  Error connect();
  const job::Identity& identity() const { return contact_.identity; }

  void tell(const Event& event);
  Tell teller() {
    return [this](const Event& event) { tell(event); };
  }

  void hang_up() { link_.reset(); }

  // Runs the loop until the next order comes. Fails if the head is lost.
  Result<Order> next();

 private:
  Words try_all_addresses();

  Loop& loop_;
  Contact contact_;
  std::string address_;
  std::unique_ptr<Link> link_;
};

}  // namespace shoal::launcher
