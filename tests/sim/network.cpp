#include "sim/network.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <map>

namespace shoal::sim {

using net::Start;

class Network::Port final : public net::Transport {
 public:
  Port(Network& network, net::Listener& listener, Traffic& traffic, const Tamperer& tamperer,
       std::function<void()> alarm)
      : network_(network),
        listener_(listener),
        traffic_(traffic),
        tamperer_(tamperer),
        alarm_(std::move(alarm)),
        number_(static_cast<int>(network.ports_.size())) {
    name = "simulated";
    address = std::to_string(number_);
    descriptor = number_;
    reports_ends = network.reports_ends_;
    takes_host_memory = network.bulk_;
    network.ports_.push_back(this);
    network.packets_.push_back(0);
  }
  ~Port() override {
    network_.ports_[number_] = nullptr;
    for (const auto& [port, peer] : callers_) hang_up(port, peer, number_);
  }

  Result<net::Route> connect(int peer, std::string_view other) override {
    const int port = std::stoi(std::string(other));
    ++traffic_.connections;
    if (network_.ports_[port])
      network_.ports_[port]->callers_.emplace_back(number_, peer);
    else
      hang_up(number_, peer, port);
    return net::Route{peer, static_cast<std::uint64_t>(port)};
  }

  Start send(net::Route route, net::Head head, net::Body body, net::Operation* operation) override {
    EXPECT_LE(std::ssize(body), net::kLargestBody);
    if (refuses()) return Start::refused;
    ++traffic_.packets;
    traffic_.bytes += std::ssize(body);
    if (!operation || !mishap()) {
      transmit(route, head, body);
      return Start::done;
    }
    // The memory is read only then, which shows whether it was kept.
    later([=](Port& self) {
      self.transmit(route, head, body);
      self.listener_.ended(*operation, 0);
    });
    return Start::begun;
  }

  Start send_bulk(net::Route route, std::uint32_t tag, net::Block block, net::Operation& operation) override {
    if (refuses()) return Start::refused;
    traffic_.bulk_bytes += block.bytes;
    later([=, &operation](Port& self) {
      Port* receiver = self.network_.ports_[route.handle];
      self.listener_.ended(operation, receiver && receiver->fill(self.number_, tag, block) ? 0 : -1);
    });
    return Start::begun;
  }

  Start receive_bulk(std::uint32_t tag, net::Block block, net::Operation& operation) override {
    if (refuses()) return Start::refused;
    EXPECT_TRUE(posted_.emplace(tag, std::pair(block, &operation)).second);
    return Start::begun;
  }

  void abandon(net::Operation& operation) override {
    if (std::erase_if(posted_, [&](const auto& entry) { return entry.second.second == &operation; }) > 0)
      later([&operation](Port& self) { self.listener_.ended(operation, -1); });
  }

  bool progress() override {
    const auto events = std::exchange(inbox_, {});
    for (const auto& run : events) run(*this);
    return !events.empty();
  }

  net::Sleep prepare_to_sleep() override { return inbox_.empty() ? net::Sleep::deeply : net::Sleep::not_yet; }

  void take(std::function<void(Port&)> run) {
    inbox_.push_back(std::move(run));
    alarm_();
  }

 private:
  bool mishap() { return network_.random_() % network_.mishaps_ == 0; }
  void later(std::function<void(Port&)> run) { network_.in_flight_.push_back({number_, std::move(run)}); }

  bool refuses() {
    if (!mishap()) return false;
    later([](Port& /*has_room_again*/) {});
    return true;
  }

  void hang_up(int port, int peer, int closed) {
    if (!reports_ends) return;
    network_.in_flight_.push_back(
        {port, [peer](Port& to) { to.listener_.broken(peer, "it has ended"); }, closed});
  }

  void transmit(net::Route route, net::Head head, net::Body body) {
    std::vector<std::byte> packet(head.size() + body.size());
    std::copy(body.begin(), body.end(), std::copy(head.begin(), head.end(), packet.begin()));
    if (tamperer_) tamperer_(packet);
    const auto arrive = [packet = std::move(packet), steps = traffic_.steps + 1](Port& to) {
      to.traffic_.steps = std::max(to.traffic_.steps, steps);
      to.listener_.arrived(net::Body(packet).first<net::kHeadBytes>(),
                           net::Body(packet).subspan(net::kHeadBytes));
    };
    ++network_.packets_[number_];
    network_.in_flight_.push_back({.to = static_cast<int>(route.handle), .run = arrive, .from = number_});
  }

  bool fill(int sender, std::uint32_t tag, net::Block block) {
    const auto receive = posted_.extract(tag);
    if (!receive || receive.mapped().first.bytes < block.bytes) return false;
    std::copy_n(block.data, block.bytes, receive.mapped().first.data);
    ++network_.packets_[sender];
    const auto end = [operation = receive.mapped().second, block](Port& self) {
      self.listener_.ended(*operation, block.bytes);
    };
    network_.in_flight_.push_back({.to = number_, .run = end, .from = sender});
    return true;
  }

  Network& network_;
  net::Listener& listener_;
  Traffic& traffic_;
  const Tamperer& tamperer_;
  std::function<void()> alarm_;
  const int number_;
  std::vector<std::function<void(Port&)>> inbox_;
  std::vector<std::pair<int, int>> callers_;  // each port that has connected, and its name for this one
  std::map<std::uint32_t, std::pair<net::Block, net::Operation*>> posted_;
};

Network::Network(std::uint64_t seed, bool reports_ends)
    : random_(seed),
      reports_ends_(reports_ends),
      ordered_(random_() % 2 == 0),
      bulk_(random_() % 4 != 0),
      mishaps_(4U << random_() % 8) {}

std::unique_ptr<net::Transport> Network::open(net::Listener& listener, Traffic& traffic,
                                              const Tamperer& tamperer, std::function<void()> alarm) {
  return std::make_unique<Port>(*this, listener, traffic, tamperer, std::move(alarm));
}

void Network::deliver(bool idle) {
  if (in_flight_.empty()) return;
  for (auto count = random_() % (2 + in_flight_.size() / 8) + idle; count > 0 && !empty(); --count) {
    if (!ordered_) std::swap(in_flight_.front(), in_flight_[random_() % in_flight_.size()]);
    Event event = std::move(in_flight_.front());
    in_flight_.pop_front();
    if (event.after >= 0 && packets_[event.after] > 0) {
      in_flight_.push_back(std::move(event));
      continue;
    }
    if (event.from >= 0) --packets_[event.from];
    if (ports_[event.to]) ports_[event.to]->take(std::move(event.run));
  }
}

}  // namespace shoal::sim
