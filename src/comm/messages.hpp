// Point-to-point calls on a communicator. Buffers, ranks and tags have been checked; any rank may be
// kProcNull. A request that these return has the communicator as its owner, and is active unless it is
// persistent.
#pragma once

#include <optional>

#include "comm/communicator.hpp"

namespace shoal {

inline constexpr Status kProcNullStatus{kProcNull, kAnyTag, 0};

// One half of a call: the data, the other rank and the tag.
struct Half {
  Buffer buffer;
  int rank;
  int tag;
};

namespace detail {

inline int job_rank_of_source(const Communicator& comm, int source) {
  return source == kAnySource ? kAnySource : comm.job_rank_of(source);
}

inline const p2p::Peer* send_now_to_rank(Communicator& comm, const Half& out) {
  return comm.engine.send_now(out.buffer, comm.job_rank_of(out.rank), comm.envelope(comm.rank(), out.tag));
}

inline bool send_now(Communicator& comm, const Half& out) {
  return out.rank == kProcNull || send_now_to_rank(comm, out);
}

// An inactive request that completes as soon as it is started.
Ref<Request> proc_null_request(Object* owner);

// An inactive send or receive.
inline Ref<Request> prepare(Communicator& comm, const Half& half, p2p::Mode mode) {
  if (half.rank == kProcNull) [[unlikely]]
    return proc_null_request(&comm);
  const int source = mode == p2p::Mode::receive ? half.rank : comm.rank();
  Ref<Request> request = comm.engine.prepare(half.buffer, job_rank_of_source(comm, half.rank),
                                             comm.envelope(source, half.tag), mode);
  request->owner = &comm;
  return request;
}

inline Ref<Request> started(Ref<Request> request) {
  request->start();
  return request;
}

Error sendrecv_with_request(Communicator& comm, const Half& out, const Half& in, Status& status);

}  // namespace detail

// `mode` is standard, which serves MPI_Rsend too, or synchronous.
inline Error send(Communicator& comm, const Half& out, p2p::Mode mode = p2p::Mode::standard) {
  if (out.rank == kProcNull) [[unlikely]]
    return {};
  return comm.engine.send(out.buffer, comm.job_rank_of(out.rank), comm.envelope(comm.rank(), out.tag), mode);
}

inline Error receive(Communicator& comm, const Half& in, Status& status, bool crossing = false) {
  if (in.rank == kProcNull) [[unlikely]] {
    status = kProcNullStatus;
    return {};
  }
  return comm.engine.receive(in.buffer, detail::job_rank_of_source(comm, in.rank),
                             comm.envelope(in.rank, in.tag), status, crossing);
}

inline Ref<Request> isend(Communicator& comm, const Half& out, p2p::Mode mode = p2p::Mode::standard) {
  return detail::started(detail::prepare(comm, out, mode));
}

inline Ref<Request> irecv(Communicator& comm, const Half& in) {
  return detail::started(detail::prepare(comm, in, p2p::Mode::receive));
}

Ref<Request> send_init(Communicator& comm, const Half& out, p2p::Mode mode = p2p::Mode::standard);
Ref<Request> recv_init(Communicator& comm, const Half& in);

// Uses the communicator's buffer if it has one, else its session's, else the process's. The requests are
// complete at once. If a start of the persistent form finds no room, it completes with that error.
Error bsend(Communicator& comm, const Half& out);
Result<Ref<Request>> ibsend(Communicator& comm, const Half& out);
Ref<Request> bsend_init(Communicator& comm, const Half& out);

inline Error sendrecv(Communicator& comm, const Half& out, const Half& in, Status& status) {
  if (detail::send_now(comm, out)) return receive(comm, in, status, true);
  return detail::sendrecv_with_request(comm, out, in, status);
}
Ref<Request> isendrecv(Communicator& comm, const Half& out, const Half& in);

// `out.buffer` is also where the message from `source` goes.
Error sendrecv_replace(Communicator& comm, const Half& out, int source, int recvtag, Status& status);
Result<Ref<Request>> isendrecv_replace(Communicator& comm, const Half& out, int source, int recvtag);

Result<Status> probe(Communicator& comm, int source, int tag);
Result<std::optional<Status>> iprobe(Communicator& comm, int source, int tag);

struct Claimed {
  Ref<p2p::Message> message;  // null for MPI_MESSAGE_NO_PROC, here and below
  Status status;
};
Result<Claimed> mprobe(Communicator& comm, int source, int tag);
Result<std::optional<Claimed>> improbe(Communicator& comm, int source, int tag);
Error mrecv(Ref<p2p::Message> message, const Buffer& buffer, Status& status);
Ref<Request> imrecv(Ref<p2p::Message> message, const Buffer& buffer);  // no owner if `message` is null

}  // namespace shoal
