#include "launcher/uplink.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/settings.hpp"
#include "job/tcp.hpp"
#include "launcher/hosts.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToConnect = 20s;
constexpr auto kPause = 200ms;
constexpr int kAttempts = 5;

}  // namespace

// Returns what went wrong with each.
Words Uplink::try_all_addresses() {
  Words failures;
  std::map<std::string, std::unique_ptr<Link>> links;
  for (const std::string& address : contact_.candidates()) {
    if (auto socket = job::dial(address, contact_.port); socket.ok())
      links[address] = std::make_unique<Link>(loop_, std::move(*socket), contact_.identity.secret,
                                              Link::End::steward, [] {});
    else
      failures.emplace_back(socket.take_error().message());
  }
  const auto trusted = [](const auto& link) { return link.second->trusted(); };
  const auto failed = [](const auto& link) { return !link.second->failure().empty(); };
  loop_.run_until(
      [&] {
        return std::any_of(links.begin(), links.end(), trusted) ||
               std::all_of(links.begin(), links.end(), failed);
      },
      Clock::now() + kTimeToConnect);
  for (auto& [address, link] : links) {
    if (link->trusted()) {
      address_ = address;
      link_ = std::move(link);
      break;
    }
    failures.push_back(text("{}: {}", address, link->failure().empty() ? "no answer" : link->failure()));
  }
  return failures;
}

Error Uplink::connect() {
  const auto contact = Contact::decode(settings::kJob.value());
  if (!contact) return bad_usage("only Shoal runs this command, and it sets {} for it", settings::kJob.name);
  contact_ = *contact;
  const Clock::time_point deadline = Clock::now() + kTimeToConnect;
  for (int attempt = 1;; ++attempt) {
    const Words failures = try_all_addresses();
    if (link_) return {};
    if (attempt == kAttempts || Clock::now() >= deadline)
      return fail(ErrorClass::other, "host {} cannot reach port {} of {}, which leads the job ({})",
                  host_name(), contact_.port, contact_.host,
                  failures.empty() ? "it has no address" : join(failures, "; "));
    loop_.run_until([] { return false; }, Clock::now() + kPause);
  }
}

void Uplink::tell(const Event& event) { link_->send(encode(event)); }

Result<Order> Uplink::next() {
  for (;; loop_.turn()) {
    if (const auto message = link_->receive()) {
      if (auto order = decode<Order>(*message)) return std::move(*order);
      return fail(ErrorClass::other, "host {} runs another version of Shoal than the launcher", host_name());
    }
    if (!link_->failure().empty())
      return fail(ErrorClass::other, "host {} lost contact with {} ({}), which leads the job: {}",
                  host_name(), contact_.host, address_, link_->failure());
  }
}

}  // namespace shoal::launcher
