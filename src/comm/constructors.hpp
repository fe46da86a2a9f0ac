// The calls that make communicators, topologies aside. One member draws up the charters and the others learn
// them, so nothing is negotiated, no number runs out, and threads need not take turns. A new communicator
// inherits the error handler. `info` may be null throughout.
#pragma once

#include "comm/communicator.hpp"

namespace shoal {

// Numbered as in the standard ABI. Other values than these fail.
enum class SplitType : int { undefined = kUndefined, shared = 221, hw_unguided, hw_guided, resource_guided };

// With the topology and the attributes that their keyvals copy. `info` is that of the _with_info forms.
NewCommunicator comm_dup(Communicator& comm, const Info* info = nullptr);

struct PendingDup {
  Ref<Communicator> comm;
  Ref<Request> request;
};
Result<PendingDup> comm_idup(Communicator& comm, const Info* info = nullptr);

// Negative colors other than kUndefined count like any other, as they do under MPICH.
NewCommunicator comm_split(Communicator& comm, int color, int key);
NewCommunicator comm_split_type(Communicator& comm, SplitType type, int key, const Info* info);
NewCommunicator comm_create(Communicator& comm, const Group& group);
NewCommunicator comm_create_group(Communicator& comm, const Group& group, int tag);
NewCommunicator comm_create_from_group(Process& process, const Group& group, std::string_view stringtag,
                                       const Info* info, ErrorHandler& handler);

// The last three arguments are read at the leader only, where a null `peer` is an error.
NewCommunicator intercomm_create(Communicator& local, int local_leader, Communicator* peer, int remote_leader,
                                 int tag);
NewCommunicator intercomm_create_from_groups(Process& process, const Group& local, int local_leader,
                                             const Group& remote, int remote_leader,
                                             std::string_view stringtag, const Info* info,
                                             ErrorHandler& handler);
NewCommunicator intercomm_merge(Communicator& comm, bool high);

}  // namespace shoal
