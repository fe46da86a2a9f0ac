#include "comm/constructors.hpp"

#include "comm/founding.hpp"
#include "comm/process.hpp"

namespace shoal {
namespace {

Error inherit(Communicator& copy, Communicator& original, const Info* info) {
  copy.topology = original.topology;
  copy.set_info(info);
  return copy_attributes(original, copy);
}

Error check_subset(const Group& group, const Communicator& comm) {
  const Ref<Group> whole = comm.group();
  for (int rank = 0; rank < group.size(); ++rank)
    if (whole->rank_of(group.job_rank(rank)) == kUndefined)
      return fail(ErrorClass::group, "rank {} of group, which is rank {} of the job, is not in comm", rank,
                  group.job_rank(rank));
  return {};
}

Error check_tag(int tag) {
  return tag < 0 ? fail(ErrorClass::tag, "tag = {} is negative or a wildcard", tag) : Error();
}

Error check_leader(std::string_view argument, int leader, int size) {
  if (leader >= 0 && leader < size) return {};
  return fail(ErrorClass::rank, "{} = {} is out of range: its group has {} ranks", argument, leader, size);
}

// What the two leaders of a new intercommunicator settle, and each then tells its group.
struct Terms {
  ErrorClass failure = ErrorClass::success;
  int members = 0;
  int first_group = 0;
  int local_is_first = 0;
  Charters charters;
};

// Fills `members` with both groups, starting with the one whose leader has the lower rank in the job.
Result<Terms> negotiate(const Group& local, int remote_leader, const Channel& channel,
                        std::vector<int>& members) {
  const auto shared = [](int rank) {
    return fail(ErrorClass::group, "the local and the remote group both hold rank {} of the job", rank);
  };
  if (local.rank_of(remote_leader) != kUndefined) return shared(remote_leader);
  SHOAL_LET(remote, channel.swap(remote_leader, *local.members()));
  for (const int rank : remote)
    if (local.rank_of(rank) != kUndefined) return shared(rank);

  const bool first = channel.engine.node.rank < remote_leader;
  members = *local.members();
  members.insert(first ? members.end() : members.begin(), remote.begin(), remote.end());
  Terms terms{.members = static_cast<int>(members.size()),
              .first_group = first ? local.size() : static_cast<int>(remote.size()),
              .local_is_first = first};
  if (first) terms.charters = Charters::draw_up(channel.engine, members, true);
  SHOAL_TRY(first ? channel.send(remote_leader, &terms.charters, sizeof terms.charters)
                  : channel.receive(remote_leader, &terms.charters, sizeof terms.charters));
  return terms;
}

// `lead(members)` runs on the leader alone. If it fails, so does the whole group, rather than wait for ever.
template <class Lead>
NewCommunicator connect(Communicator& local, int leader, Lead lead) {
  std::vector<int> members;
  Terms terms;
  Error failure;
  if (local.rank() == leader) {
    Result<Terms> settled = lead(members);
    if (settled.ok()) terms = *settled;
    failure = settled.take_error();
    terms.failure = failure.kind();
  }
  SHOAL_TRY(broadcast(local, leader, &terms, sizeof terms));
  SHOAL_TRY(std::move(failure));
  if (terms.failure != ErrorClass::success)
    return fail(terms.failure, "the call failed at local_leader = {}, whose error says why", leader);
  members.resize(terms.members);
  SHOAL_TRY(broadcast(local, leader, members.data(), members.size() * sizeof(int)));
  Roster roster{std::make_shared<std::vector<int>>(std::move(members)),
                local.rank() + (terms.local_is_first ? 0 : terms.first_group), terms.first_group,
                local.roster.session};
  return found(local.process, std::move(roster), local.error_handler(), terms.charters);
}

}  // namespace

NewCommunicator comm_dup(Communicator& comm, const Info* info) {
  SHOAL_LET(copy, found_on_first(comm, comm.roster.size()));
  SHOAL_TRY(inherit(*copy, comm, info));
  return copy;
}

Result<PendingDup> comm_idup(Communicator& comm, const Info* info) {
  SHOAL_TRY(comm.check_established());
  auto copy = make_ref<Communicator>(comm.process, comm.roster, &comm.error_handler());
  auto charters = std::make_shared<Charters>();
  if (comm.roster.me == 0) *charters = Charters::draw_up(comm.engine, *comm.roster.members, comm.inter());
  Ref<Request> request =
      coll::start(comm.everyone(), {coll::Kind::bcast, bytes_side(comm, charters.get(), sizeof(Charters))},
                  [copy, charters] { return copy->establish(*charters); });
  request->owner = &comm;
  SHOAL_TRY(inherit(*copy, comm, info));
  return PendingDup{std::move(copy), std::move(request)};
}

NewCommunicator comm_split(Communicator& comm, int color, int key) {
  return found_by_color(comm, color, key, comm.inter());
}

NewCommunicator comm_create(Communicator& comm, const Group& group) {
  SHOAL_TRY(check_subset(group, comm));
  // The ranks of an intracommunicator may pass several disjoint groups, which their first members tell apart.
  const int color = group.rank() == kUndefined ? kUndefined : comm.inter() ? 0 : group.job_rank(0);
  SHOAL_LET(part, comm_split(comm, color, group.rank()));
  if (part && part->group()->compare(group) != Comparison::ident)
    return fail(ErrorClass::group, "group has {} members, but they did not all pass the same group",
                group.size());
  return part;
}

NewCommunicator comm_create_group(Communicator& comm, const Group& group, int tag) {
  SHOAL_TRY(check_intra(comm));
  SHOAL_TRY(check_tag(tag));
  SHOAL_TRY(check_subset(group, comm));
  return found_on_group(comm.process, group, Channel::on(comm, Traffic::create_group, tag),
                        comm.error_handler());
}

NewCommunicator comm_create_from_group(Process& process, const Group& group, std::string_view stringtag,
                                       const Info* info, ErrorHandler& handler) {
  SHOAL_TRY(handler.check_suits(Target::communicator));
  const Channel channel = Channel::named(process.engine, stringtag, Traffic::create_group);
  SHOAL_LET(comm, found_on_group(process, group, channel, handler));
  if (comm) comm->set_info(info);
  return comm;
}

NewCommunicator intercomm_create(Communicator& local, int local_leader, Communicator* peer, int remote_leader,
                                 int tag) {
  SHOAL_TRY(check_intra(local, "local_comm"));
  SHOAL_TRY(check_leader("local_leader", local_leader, local.size()));
  return connect(local, local_leader, [&](std::vector<int>& members) -> Result<Terms> {
    if (!peer) return fail(ErrorClass::comm, "peer_comm is null or not a communicator");
    SHOAL_TRY(peer->check_established());
    SHOAL_TRY(check_leader("remote_leader", remote_leader, peer->peer_count()));
    SHOAL_TRY(check_tag(tag));
    return negotiate(*local.group(), peer->job_rank_of(remote_leader),
                     Channel::on(*peer, Traffic::leaders, tag), members);
  });
}

NewCommunicator intercomm_create_from_groups(Process& process, const Group& local, int local_leader,
                                             const Group& remote, int remote_leader,
                                             std::string_view stringtag, const Info* info,
                                             ErrorHandler& handler) {
  if (local.size() == 0 || remote.size() == 0) return Ref<Communicator>();
  if (local.rank() == kUndefined)
    return fail(ErrorClass::group, "local_group does not hold the calling process");
  SHOAL_TRY(check_leader("local_leader", local_leader, local.size()));
  SHOAL_LET(half, comm_create_from_group(process, local, stringtag, nullptr, handler));
  const auto lead = [&](std::vector<int>& members) -> Result<Terms> {
    SHOAL_TRY(check_leader("remote_leader", remote_leader, remote.size()));
    return negotiate(local, remote.job_rank(remote_leader),
                     Channel::named(process.engine, stringtag, Traffic::leaders), members);
  };
  SHOAL_LET(comm, connect(*half, local_leader, lead));
  comm->set_info(info);
  return comm;
}

NewCommunicator intercomm_merge(Communicator& comm, bool high) {
  if (!comm.inter()) return fail(ErrorClass::comm, "intercomm is not an intercommunicator");
  return found_by_color(comm, 0, high, false);
}

}  // namespace shoal
