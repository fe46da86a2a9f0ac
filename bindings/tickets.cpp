#include "tickets.hpp"

#include "runtime.hpp"

namespace shoal::bindings {
namespace {

// Some programs never wait for their short sends, and other MPIs let them get away with that.
constexpr int kMostTickets = 1 << 17;

}  // namespace

constinit Tickets tickets{};

void Tickets::open() {
  const auto blank = make_ref<Ticket>();
  blank->active = true;
  blank->value = handles.predefine(HandleKind::request, 1, *blank);
  blank_ = blank.get();
}

bool Tickets::add_spare() {
  if (count_ == kMostTickets) return false;
  auto ticket = make_ref<Ticket>();
  ticket->value = handles.reserve(HandleKind::request, *ticket);
  spare_ = ticket.detach();
  ++count_;
  return true;
}

Error Ticket::cancel() {
  if (!peer) return {};
  handles.publish(HandleKind::request, *this);
  --tickets.count_;
  process().engine.recall(*this, std::exchange(peer, nullptr)->rank, serial);
  return {};
}

}  // namespace shoal::bindings
