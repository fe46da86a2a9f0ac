#include "comm/constructors.hpp"

#include "comm/bridge.hpp"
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
      return fail(ErrorClass::group, "rank {} of group, which is {}, is not in comm", rank,
                  comm.engine.directory.describe(group.job_rank(rank)));
  return {};
}

Error check_tag(int tag) {
  return tag < 0 ? fail(ErrorClass::tag, "tag = {} is negative or a wildcard", tag) : Error();
}

Error check_leader(std::string_view argument, int leader, int size) {
  if (leader >= 0 && leader < size) return {};
  return fail(ErrorClass::rank, "{} = {} is out of range: its group has {} ranks", argument, leader, size);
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
  const int color = group.rank() == kUndefined ? kUndefined
                    : comm.inter()             ? 0
                                               : comm.group()->rank_of(group.job_rank(0));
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
  return bridge(local, local_leader, [&]() -> NewLink {
    if (!peer) return fail(ErrorClass::comm, "peer_comm is null or not a communicator");
    SHOAL_TRY(peer->check_established());
    SHOAL_TRY(check_leader("remote_leader", remote_leader, peer->peer_count()));
    SHOAL_TRY(check_tag(tag));
    return link_over(Channel::on(*peer, Traffic::leaders, tag), *local.group(),
                     peer->job_rank_of(remote_leader));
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
  const auto lead = [&]() -> NewLink {
    SHOAL_TRY(check_leader("remote_leader", remote_leader, remote.size()));
    return link_over(Channel::named(process.engine, stringtag, Traffic::leaders), local,
                     remote.job_rank(remote_leader));
  };
  SHOAL_LET(comm, bridge(*half, local_leader, lead));
  comm->set_info(info);
  return comm;
}

NewCommunicator intercomm_merge(Communicator& comm, bool high) {
  if (!comm.inter()) return fail(ErrorClass::comm, "intercomm is not an intercommunicator");
  return found_by_color(comm, 0, high, false);
}

}  // namespace shoal
