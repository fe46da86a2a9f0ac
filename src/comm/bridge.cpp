#include "comm/bridge.hpp"

#include <algorithm>
#include <set>

#include "base/codec.hpp"
#include "comm/process.hpp"
#include "job/protocol.hpp"

namespace shoal {
namespace {

using Names = std::vector<p2p::Name>;

class ChannelLink final : public Link {
 public:
  ChannelLink(const Channel& channel, int other) : channel_(channel), other_(other) {}

  Error exchange(std::string_view own, std::span<char> other) override {
    const auto send = [&] { return channel_.send(other_, own.data(), own.size()); };
    const bool first = channel_.engine.name_of(channel_.engine.node.rank) < channel_.engine.name_of(other_);
    if (first) SHOAL_TRY(send());
    SHOAL_TRY(channel_.receive(other_, other.data(), other.size()));
    return first ? Error() : send();
  }

 private:
  Channel channel_;
  int other_;
};

// A member's address, or the reason why it has none.
struct Card {
  std::uint64_t machine = 0;
  p2p::NodeKey node = 0;
  ErrorClass failure = ErrorClass::success;
  std::string words;

  auto fields() { return std::tie(machine, node, failure, words); }
};

constexpr std::uint64_t kLongestExchange = 1024 * kMiB;

Error nonsense() { return fail(ErrorClass::other, "the other group's leader talks nonsense"); }

// Values that follow each other, as several processes have written them.
template <class T>
Result<std::vector<T>> decode_all(std::string_view bytes) {
  codec::Decoder decoder{bytes};
  std::vector<T> values;
  while (!decoder.bytes.empty() && !decoder.damaged) decoder(values.emplace_back());
  if (values.empty() || decoder.damaged) return nonsense();
  return values;
}

Error overlap(const p2p::Name& name) {
  return fail(ErrorClass::group, "the local and the remote group both hold rank {} of a job", name.rank);
}

class Bridge {
 public:
  Bridge(Communicator& local, int leader) : local_(local), engine_(local.engine), leader_(leader) {}

  NewCommunicator build(const std::function<NewLink()>& open) {
    for (const int peer : *local_.roster.members) names_.push_back(engine_.name_of(peer));
    SHOAL_LET(listed, from_leader([&]() -> Result<std::string> {
                SHOAL_LET(link, open());
                link_ = std::move(link);
                return swap({reinterpret_cast<const char*>(names_.data()), names_.size() * sizeof names_[0]});
              }));
    SHOAL_LET(remote, decode_all<p2p::Name>(listed));
    names_.insert(names_.end(), remote.begin(), remote.end());
    SHOAL_TRY(check_disjoint());
    if (std::any_of(names_.begin(), names_.end(), [&](auto& name) { return name.job != names_[0].job; }))
      SHOAL_TRY(introduce());

    const int size = local_.size();
    const bool first = names_[0] < names_[size];
    auto members = std::make_shared<std::vector<int>>();
    for (const p2p::Name& name : names_) members->push_back(engine_.directory.find(name));
    if (*std::min_element(members->begin(), members->end()) < 0) return nonsense();
    if (!first) std::rotate(members->begin(), members->begin() + size, members->end());
    const int first_group = first ? size : static_cast<int>(names_.size()) - size;
    Roster roster{std::move(members), local_.rank() + (first ? 0 : first_group), first_group,
                  local_.roster.session};

    SHOAL_LET(drawn, from_leader([&]() -> Result<std::string> {
                const std::string own(first ? encode(Charters::draw_up(engine_, *roster.members, true)) : "");
                SHOAL_LET(other, swap(own));
                return own + other;
              }));
    SHOAL_LET(charters, decode_all<Charters>(drawn));
    return found(local_.process, std::move(roster), local_.error_handler(), charters.front());
  }

 private:
  bool leads() const { return local_.rank() == leader_; }

  // Gives all members what `lead` returns on the leader.
  Result<std::string> from_leader(const std::function<Result<std::string>()>& lead) {
    Result<std::string> result = leads() ? lead() : std::string();
    Error error = result.take_error();
    std::string bytes = error ? std::string(error.message()) : std::move(*result);
    std::uint64_t head[] = {static_cast<std::uint64_t>(error.kind()), bytes.size()};
    SHOAL_TRY(broadcast(local_, leader_, head, sizeof head));
    bytes.resize(head[1]);
    SHOAL_TRY(broadcast(local_, leader_, bytes.data(), bytes.size()));
    if (head[0] == 0) return bytes;
    if (error) return error;
    return fail(static_cast<ErrorClass>(head[0]), "at rank {}, which leads the call: {}", leader_, bytes);
  }

  Result<std::string> swap(std::string_view own) {
    std::uint64_t length = 0;
    SHOAL_TRY(link_->exchange(encode(own.size()), {reinterpret_cast<char*>(&length), sizeof length}));
    if (length > kLongestExchange) return nonsense();
    std::string other(length, '\0');
    SHOAL_TRY(link_->exchange(own, other));
    return other;
  }

  // What each member passes, in their order; empty except on the leader.
  Result<std::string> gather(const std::string& own) {
    const Count length = std::ssize(own);
    std::vector<Count> lengths(leads() ? local_.size() : 0);
    SHOAL_TRY(coll::run(local_.team(), {coll::Kind::gather, bytes_side(local_, &length, sizeof length),
                                        bytes_side(local_, lengths.data(), sizeof length), leader_}));
    std::vector<Count> starts{0};
    for (const Count each : lengths) starts.push_back(starts.back() + each);
    std::string all(starts.back(), '\0');
    coll::Side into = bytes_side(local_, all.data(), 0);
    into.counts = lengths.data();
    into.displacements = starts.data();
    SHOAL_TRY(coll::run(local_.team(),
                        {coll::Kind::gatherv, bytes_side(local_, own.data(), own.size()), into, leader_}));
    return all;
  }

  Error check_disjoint() const {
    std::set<p2p::Name> seen;
    for (const p2p::Name& name : names_)
      if (!seen.insert(name).second) return overlap(name);
    return {};
  }

  // Each member gives its own address, so that none has to be passed on at second hand.
  Result<std::vector<Card>> collect_cards(bool other_hosts) {
    Result<std::string> own = engine_.address(other_hosts);
    const Error error = own.take_error();
    SHOAL_LET(gathered, gather(encode(Card{job::machine_key(), engine_.node_of(engine_.node.rank),
                                           error.kind(), error ? std::string(error.message()) : *own})));
    SHOAL_LET(cards, from_leader([&]() -> Result<std::string> {
                SHOAL_LET(other, swap(gathered));
                return gathered + other;
              }));
    return decode_all<Card>(cards);
  }

  // The network library is loaded only if some member is on another machine.
  Error introduce(bool other_hosts = false) {
    SHOAL_LET(cards, collect_cards(other_hosts));
    if (cards.size() != names_.size()) return nonsense();
    const auto elsewhere = [own = cards.front().machine](const Card& card) { return card.machine != own; };
    if (!other_hosts && std::any_of(cards.begin(), cards.end(), elsewhere)) return introduce(true);
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const Card& card = cards[i];
      if (card.failure != ErrorClass::success)
        return fail(card.failure, "rank {} of job {:016x} cannot be reached: {}", names_[i].rank,
                    names_[i].job, card.words);
      engine_.introduce(names_[i], card.node, card.words);
    }
    return {};
  }

  Communicator& local_;
  p2p::Engine& engine_;
  const int leader_;
  std::unique_ptr<Link> link_;  // on the leader
  Names names_;                 // the local group, then the remote one
};

}  // namespace

NewLink link_over(const Channel& channel, const Group& local, int other) {
  if (local.rank_of(other) != kUndefined) return overlap(channel.engine.name_of(other));
  return std::unique_ptr<Link>(std::make_unique<ChannelLink>(channel, other));
}

NewCommunicator bridge(Communicator& local, int leader, const std::function<NewLink()>& open) {
  return Bridge(local, leader).build(open);
}

}  // namespace shoal
