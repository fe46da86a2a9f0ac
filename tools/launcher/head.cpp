#include "launcher/head.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/codec.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToShowSecret = 30s;
constexpr auto kTimeToLeave = 2s;
// A steward needs one round trip, and tries again if it is the one that has to make room.
constexpr std::size_t kMostStrangers = 256;

}  // namespace

Head::Head(Loop& loop, Stewards& stewards, Door door)
    : loop_(loop),
      stewards_(stewards),
      secret_(door.contact.identity.secret),
      listener_(loop, std::move(door.listener), [this] { accept(); }) {}

void Head::accept() {
  job::Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  const bool exhausted = !socket && (errno == EMFILE || errno == ENFILE);
  if (exhausted || links_.size() - stewards_.reachable.size() >= kMostStrangers) {
    const auto oldest =
        std::find_if(links_.begin(), links_.end(), [](const auto& link) { return !link.second->trusted(); });
    if (oldest != links_.end())
      links_.erase(oldest);
    else
      stewards_.events.push_back(
          {Event::Kind::failed, 0, 1, "there are too many open files to admit another host"});
  }
  if (!socket) return;
  const int steward = accepted_++;
  links_[steward] = std::make_unique<Link>(loop_, std::move(socket), secret_, Link::End::head,
                                           [=, this] { hear(steward); });
  loop_.after(kTimeToShowSecret, [=, this] { drop_if_stranger(steward); });
}

void Head::drop_if_stranger(int steward) {
  if (const auto found = links_.find(steward); found != links_.end() && !found->second->trusted())
    links_.erase(found);
}

void Head::hear(int steward) {
  Link& link = *links_[steward];
  if (link.trusted())
    stewards_.reachable.try_emplace(steward, [&link](const Order& order) { link.send(encode(order)); });
  while (const auto message = link.receive()) {
    Event event = decode<Event>(*message).value_or(
        Event{Event::Kind::failed, 0, 1, "a host runs another version of Shoal than " SHOAL_VERSION});
    event.steward = steward;
    if (event.kind == Event::Kind::fed)
      on_fed(steward);
    else
      stewards_.events.push_back(std::move(event));
  }
  if (link.failure().empty()) return;
  any_cut_ |= link.trusted() && link.cut();
  if (stewards_.reachable.erase(steward) > 0)
    stewards_.events.push_back({.kind = Event::Kind::lost, .body = link.failure(), .steward = steward});
  links_.erase(steward);
}

void Head::close_door() {
  listener_ = {};
  std::erase_if(links_, [](const auto& link) { return !link.second->trusted(); });
}

bool Head::dismiss(int status) {
  close_door();
  stewards_.order_all({Order::Kind::end, status});
  // After a job that went well only a silent kernel is a reason not to wait.
  const Clock::time_point deadline = status == 0 ? kNever : Clock::now() + kTimeToLeave;
  return loop_.run_until([&] { return links_.empty(); }, deadline) && !any_cut_;
}

}  // namespace shoal::launcher
