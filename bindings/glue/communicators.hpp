// Making, inspecting and freeing communicators.
#pragma once

#include "comm/constructors.hpp"
#include "entry.hpp"

namespace shoal::bindings::glue {

inline Error comm_size(Communicator& comm, int& size) { return assign(size, comm.size()); }
inline Error comm_rank(Communicator& comm, int& rank) { return assign(rank, comm.rank()); }
inline Error comm_group(Communicator& comm, Ref<Group>& group) { return assign(group, comm.group()); }
inline Error comm_test_inter(Communicator& comm, int& flag) { return assign(flag, comm.inter()); }
inline Error comm_remote_size(Communicator& comm, int& size) { return assign(size, comm.remote_size()); }
inline Error comm_remote_group(Communicator& comm, Ref<Group>& group) {
  return assign(group, comm.remote_group());
}
inline Error comm_compare(Communicator& a, Communicator& b, int& result) {
  return assign(result, a.compare(b));
}

inline Error comm_dup_with_info(Communicator& comm, Info* info, NewComm made) {
  return assign(made, shoal::comm_dup(comm, info));
}

inline Error start_comm_dup_with_info(Communicator& comm, Info* info, NewComm made, Ref<Request>& request) {
  SHOAL_LET(pending, comm_idup(comm, info));
  made = std::move(pending.comm);
  return assign(request, std::move(pending.request));
}

inline Error comm_dup(Communicator& comm, NewComm made) { return comm_dup_with_info(comm, nullptr, made); }

inline Error start_comm_dup(Communicator& comm, NewComm made, Ref<Request>& request) {
  return start_comm_dup_with_info(comm, nullptr, made, request);
}

inline Error comm_create(Communicator& comm, Group& group, NewComm made) {
  return assign(made, shoal::comm_create(comm, group));
}

inline Error comm_create_group(Communicator& comm, Group& group, int tag, NewComm made) {
  return assign(made, shoal::comm_create_group(comm, group, tag));
}

inline Error comm_create_from_group(Group& group, const char* tag, Info* info, ErrorHandler& handler,
                                    NewComm made) {
  return assign(made, shoal::comm_create_from_group(process(), group, tag, info, handler));
}

inline Error comm_split(Communicator& comm, int color, int key, NewComm made) {
  return assign(made, shoal::comm_split(comm, color, key));
}

// Open MPI's own split types, which are consecutive. Under them a rank that is spread wider is left by
// itself.
inline constexpr std::array kNumberedLevels{"PU",       "Core",    "L1Cache", "L2Cache", "L3Cache", "Package",
                                            "NUMANode", "Machine", "Machine", "Machine", "Machine"};

inline Error split_at_level(Communicator& comm, const char* level, int key, NewComm made) {
  Info guide;
  guide.set("mpi_hw_resource_type", level);
  SHOAL_TRY(assign(made, shoal::comm_split_type(comm, SplitType::hw_guided, key, &guide)));
  if (made || comm.inter()) return {};
  SHOAL_TRY(assign(made, shoal::comm_split(process().self(), 0, 0)));
  return made->set_error_handler(comm.error_handler());
}

inline Error comm_split_type(Communicator& comm, int type, int key, Info* info, NewComm made) {
  if (const int first = kNative.comm_type_hwthread;
      first != kAbsent && type >= first && type - first < std::ssize(kNumberedLevels))
    return split_at_level(comm, kNumberedLevels[type - first], key, made);
  if (type != kUndefined) SHOAL_TRY(to_choice(Choice::split, "split_type", type));
  SHOAL_TRY(assign(made, shoal::comm_split_type(comm, static_cast<SplitType>(type), key, info)));
  if (made && info && static_cast<SplitType>(type) == SplitType::hw_unguided)
    info->set("mpi_hw_resource_type", made->hardware);
  return {};
}

inline Error comm_free(Held<HandleKind::comm> comm) {
  SHOAL_TRY(comm.object->free());
  comm.free();
  return {};
}

inline Error comm_set_info(Communicator& comm, Info* info) {
  comm.set_info(info);
  return {};
}

inline Error comm_get_info(Communicator& comm, Ref<Info>& info) { return assign(info, comm.info()); }

inline Error comm_set_name(Communicator& comm, std::string_view name) {
  comm.name = name.substr(0, kNative.max_object_name - 1);
  return {};
}

inline Error comm_get_name(const Communicator* comm, char* name, int& length) {
  return assign(length, copy_string(comm ? comm->name : "MPI_COMM_NULL", name, kNative.max_object_name));
}

inline Error intercomm_create(Communicator& local, int local_leader, Communicator* peer, int remote_leader,
                              int tag, NewComm made) {
  return assign(made, shoal::intercomm_create(local, local_leader, peer, remote_leader, tag));
}

inline Error intercomm_create_from_groups(Group& local, int local_leader, Group& remote, int remote_leader,
                                          const char* tag, Info* info, ErrorHandler& handler, NewComm made) {
  return assign(made, shoal::intercomm_create_from_groups(process(), local, local_leader, remote,
                                                          remote_leader, tag, info, handler));
}

inline Error intercomm_merge(Communicator& comm, bool high, NewComm made) {
  return assign(made, shoal::intercomm_merge(comm, high));
}

}  // namespace shoal::bindings::glue
