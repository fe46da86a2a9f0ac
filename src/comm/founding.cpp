#include "comm/founding.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "comm/process.hpp"

namespace shoal {
namespace {

struct Choice {
  int color;
  int side;  // 1 in the second group of an intercommunicator that stays one
  int key;
  int place;  // in the old roster

  bool operator<(const Choice& other) const {
    return std::tie(color, side, key, place) < std::tie(other.color, other.side, other.key, other.place);
  }
};

// The members of the new communicator of that color, in their order.
std::vector<Choice> part_of(std::vector<Choice> choices, int color, bool inter) {
  std::erase_if(choices, [&](const Choice& choice) { return choice.color != color || color == kUndefined; });
  std::sort(choices.begin(), choices.end());
  if (inter && !choices.empty() && choices.front().side == choices.back().side) choices.clear();
  return choices;
}

Roster roster_of(std::span<const Choice> part, const Roster& old, bool inter) {
  Roster roster{.session = old.session, .placement = old.placement};
  std::vector<int> members;
  members.reserve(part.size());
  for (const Choice& choice : part) {
    if (choice.place == old.me) roster.me = static_cast<int>(members.size());
    if (inter && choice.side == 0) ++roster.first_group;
    members.push_back((*old.members)[choice.place]);
  }
  roster.members =
      members == *old.members ? old.members : std::make_shared<std::vector<int>>(std::move(members));
  return roster;
}

}  // namespace

coll::Side bytes_side(const Communicator& comm, const void* data, std::size_t bytes) {
  return {data, static_cast<Count>(bytes), &comm.process.builtins[Builtin::byte]};
}

Error broadcast(Communicator& comm, int root, void* data, std::size_t bytes) {
  return coll::run(comm.everyone(), {coll::Kind::bcast, bytes_side(comm, data, bytes), {}, root});
}

Error check_intra(const Communicator& comm, std::string_view argument) {
  if (comm.inter())
    return fail(ErrorClass::comm, "{} is an intercommunicator, which this call does not take", argument);
  return comm.check_established();
}

NewCommunicator found(Process& process, Roster roster, ErrorHandler& handler, const Charters& charters) {
  auto comm = make_ref<Communicator>(process, std::move(roster), &handler);
  SHOAL_TRY(comm->establish(charters));
  return comm;
}

NewCommunicator found_on_first(Communicator& comm, int size) {
  SHOAL_TRY(comm.check_established());
  Roster roster = comm.roster;
  Charters charters;
  if (roster.me == 0 && size > 0)
    charters = Charters::draw_up(comm.engine, std::span(*roster.members).first(size), roster.inter());
  SHOAL_TRY(broadcast(comm, 0, &charters, sizeof charters));
  if (roster.me >= size) return Ref<Communicator>();
  if (size < roster.size())
    roster.members =
        std::make_shared<std::vector<int>>(roster.members->begin(), roster.members->begin() + size);
  return found(comm.process, std::move(roster), comm.error_handler(), charters);
}

NewCommunicator found_by_color(Communicator& comm, int color, int key, bool inter) {
  SHOAL_TRY(comm.check_established());
  const Roster& old = comm.roster;
  const Choice own{.color = color, .key = key};
  std::vector<Choice> choices(old.size());
  SHOAL_TRY(coll::run(comm.everyone(), {coll::Kind::allgather, bytes_side(comm, &own, sizeof own),
                                        bytes_side(comm, choices.data(), sizeof own)}));
  // These become indices, so they are not taken from peers.
  for (int place = 0; place < old.size(); ++place) {
    choices[place].place = place;
    choices[place].side = inter && place >= old.first_group;
  }
  const std::vector<Choice> part = part_of(std::move(choices), color, inter);
  Roster roster = roster_of(part, old, inter);

  // A charter is drawn up by a member, since a board must lie in the memory of their node.
  Charters drawn;
  if (!part.empty() && roster.me == 0) drawn = Charters::draw_up(comm.engine, *roster.members, inter);
  std::vector<Charters> charters(old.size());
  SHOAL_TRY(coll::run(comm.everyone(), {coll::Kind::allgather, bytes_side(comm, &drawn, sizeof drawn),
                                        bytes_side(comm, charters.data(), sizeof drawn)}));
  if (part.empty()) return Ref<Communicator>();
  return found(comm.process, std::move(roster), comm.error_handler(), charters[part.front().place]);
}

Channel Channel::named(p2p::Engine& engine, std::string_view stringtag, Traffic traffic) {
  // Charters count up from zero, and never reach the upper half of the contexts.
  constexpr p2p::Context kUpperHalf = p2p::Context{1} << 63;
  return {engine, std::hash<std::string_view>()(stringtag) | kUpperHalf, static_cast<int>(traffic)};
}

// Both ends must name the sender alike. Between jobs a rank is ambiguous, so a digest of its name stands in.
p2p::Envelope Channel::envelope(int from, int to) const {
  constexpr int kForeign = 1 << 30;
  const p2p::Name name = engine.name_of(from);
  if (name.job == engine.name_of(to).job) return {context, name.rank, tag};
  return {context, kForeign | static_cast<int>((name.job + name.rank) % kForeign), tag};
}

Error Channel::send(int to, const void* data, std::size_t bytes) const {
  return engine.send(Buffer::raw(data, bytes), to, envelope(engine.node.rank, to), p2p::Mode::standard);
}

Error Channel::receive(int from, void* data, std::size_t bytes) const {
  Status status;
  return engine.receive(Buffer::raw(data, bytes), from, envelope(from, engine.node.rank), status);
}

NewCommunicator found_on_group(Process& process, const Group& group, const Channel& channel,
                               ErrorHandler& handler) {
  const int me = group.rank();
  if (me == kUndefined) return Ref<Communicator>();
  // A binomial tree, so that no member opens a ring to all the others.
  const int reach = me == 0 ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(group.size()))) : me & -me;
  Charters charters;
  if (me == 0)
    charters = Charters::draw_up(process.engine, *group.members(), false);
  else
    SHOAL_TRY(channel.receive(group.job_rank(me - reach), &charters, sizeof charters));
  for (int step = reach / 2; step > 0; step /= 2)
    if (me + step < group.size())
      SHOAL_TRY(channel.send(group.job_rank(me + step), &charters, sizeof charters));
  return found(process, {group.members(), me, 0, group.session}, handler, charters);
}

}  // namespace shoal
