// The requests of sends that were complete when their calls returned. A ticket remembers just enough for
// MPI_Cancel to find the message. It keeps its handle from one send to the next, so issuing it and taking it
// back cost a few instructions. The rank's lock guards all this.
#pragma once

#include "handles.hpp"
#include "p2p/peer.hpp"

namespace shoal::bindings {

class Ticket final : public Request {
 public:
  Ticket() { complete = true; }
  void start() override {}
  // Turns it into an ordinary request, which ends when the program frees it.
  Error cancel() override;

  Handle value = 0;
  Ticket* next_spare = nullptr;
  const p2p::Peer* peer = nullptr;
  p2p::Serial serial = 0;
};

// Has no constructor or destructor to run, like the handle tables.
class Tickets {
 public:
  void open();

  // Stands for any number of finished operations that cannot be cancelled.
  Handle blank() const { return blank_->value; }

  // For the packet that has just been written to that near peer.
  Handle issue(const p2p::Peer& to) {
    if (!spare_ && !add_spare()) [[unlikely]]
      return blank();
    Ticket& ticket = *std::exchange(spare_, spare_->next_spare);
    ticket.active = true;
    ticket.peer = &to;
    ticket.serial = to.out.position();
    return ticket.value;
  }

  // The ticket is active.
  void take_back(Ticket& ticket) {
    if (&ticket == blank_) [[unlikely]]
      return;
    ticket.active = false;
    ticket.next_spare = std::exchange(spare_, &ticket);
  }

 private:
  friend class Ticket;

  [[gnu::cold]] bool add_spare();

  Ticket* spare_;
  Ticket* blank_;
  int count_;
};

[[gnu::visibility("hidden")]] extern Tickets tickets;

}  // namespace shoal::bindings
