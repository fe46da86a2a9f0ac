// Point-to-point calls, probes and the buffers of buffered sends.
#pragma once

#include "comm/messages.hpp"
#include "entry.hpp"

namespace shoal::bindings::glue {

using NewRequest = Ref<Request>&;

template <p2p::Mode mode>
Error send(const Buffer& buffer, int dest, int tag, Communicator& comm) {
  return shoal::send(comm, {buffer, dest, tag}, mode);
}

template <p2p::Mode mode>
Error start_send(const Buffer& buffer, int dest, int tag, Communicator& comm, RequestOrTicket& made) {
  const Half out{buffer, dest, tag};
  if (dest == kProcNull) [[unlikely]]
    return {};
  if (const p2p::Peer* to = mode == p2p::Mode::standard ? detail::send_now_to_rank(comm, out) : nullptr)
    made.ticket = tickets.issue(*to);
  else
    static_cast<NewRequest>(made) = isend(comm, out, mode);
  return {};
}

template <p2p::Mode mode>
Error prepare_send(const Buffer& buffer, int dest, int tag, Communicator& comm, NewRequest request) {
  request = send_init(comm, {buffer, dest, tag}, mode);
  return {};
}

inline Error bsend(const Buffer& buffer, int dest, int tag, Communicator& comm) {
  return shoal::bsend(comm, {buffer, dest, tag});
}

inline Error start_bsend(const Buffer& buffer, int dest, int tag, Communicator& comm, NewRequest request) {
  return assign(request, ibsend(comm, {buffer, dest, tag}));
}

inline Error prepare_bsend(const Buffer& buffer, int dest, int tag, Communicator& comm, NewRequest request) {
  request = bsend_init(comm, {buffer, dest, tag});
  return {};
}

// A truncated receive has a status as well as an error.
template <class Receive>
Error reporting(Statuses statuses, const Receive& receive) {
  Status status;
  Error error = receive(status);
  statuses.report(status);
  return error;
}

inline Error recv(const Buffer& buffer, int source, int tag, Communicator& comm, Statuses statuses) {
  return reporting(statuses, [&](Status& status) { return receive(comm, {buffer, source, tag}, status); });
}

inline Error start_recv(const Buffer& buffer, int source, int tag, Communicator& comm, NewRequest request) {
  request = irecv(comm, {buffer, source, tag});
  return {};
}

inline Error prepare_recv(const Buffer& buffer, int source, int tag, Communicator& comm, NewRequest request) {
  request = recv_init(comm, {buffer, source, tag});
  return {};
}

inline Error sendrecv(const Buffer& out, int dest, int sendtag, const Buffer& in, int source, int recvtag,
                      Communicator& comm, Statuses statuses) {
  return reporting(statuses, [&](Status& status) {
    return shoal::sendrecv(comm, {out, dest, sendtag}, {in, source, recvtag}, status);
  });
}

inline Error start_sendrecv(const Buffer& out, int dest, int sendtag, const Buffer& in, int source,
                            int recvtag, Communicator& comm, NewRequest request) {
  request = isendrecv(comm, {out, dest, sendtag}, {in, source, recvtag});
  return {};
}

inline Error sendrecv_replace(const Buffer& buffer, int dest, int sendtag, int source, int recvtag,
                              Communicator& comm, Statuses statuses) {
  return reporting(statuses, [&](Status& status) {
    return shoal::sendrecv_replace(comm, {buffer, dest, sendtag}, source, recvtag, status);
  });
}

inline Error start_sendrecv_replace(const Buffer& buffer, int dest, int sendtag, int source, int recvtag,
                                    Communicator& comm, NewRequest request) {
  return assign(request, isendrecv_replace(comm, {buffer, dest, sendtag}, source, recvtag));
}

inline Error probe(int source, int tag, Communicator& comm, Statuses statuses) {
  SHOAL_LET(found, shoal::probe(comm, source, tag));
  statuses.report(found);
  return {};
}

inline Error iprobe(int source, int tag, Communicator& comm, int& flag, Statuses statuses) {
  SHOAL_LET(found, shoal::iprobe(comm, source, tag));
  flag = found.has_value();
  if (found) statuses.report(*found);
  return {};
}

inline void report_claim(const Claimed& claimed, Ref<Object>& message, Statuses statuses) {
  message = claimed.message ? claimed.message.get() : handles.at(HandleKind::message, kMessageNoProcSlot);
  statuses.report(claimed.status);
}

inline Error mprobe(int source, int tag, Communicator& comm, Ref<Object>& message, Statuses statuses) {
  SHOAL_LET(claimed, shoal::mprobe(comm, source, tag));
  report_claim(claimed, message, statuses);
  return {};
}

inline Error improbe(int source, int tag, Communicator& comm, int& flag, Ref<Object>& message,
                     Statuses statuses) {
  SHOAL_LET(claimed, shoal::improbe(comm, source, tag));
  flag = claimed.has_value();
  if (claimed) report_claim(*claimed, message, statuses);
  return {};
}

// Null for MPI_MESSAGE_NO_PROC.
inline Ref<p2p::Message> take_message(Held<HandleKind::message> held) {
  Ref<p2p::Message> message = held.predefined() ? nullptr : static_cast<p2p::Message*>(held.object);
  held.free();
  return message;
}

inline Error mrecv(const Buffer& buffer, Held<HandleKind::message> held, Statuses statuses) {
  Ref<p2p::Message> message = take_message(held);
  const Ref<Object> owner = message ? message->owner : nullptr;
  return reporting(statuses, [&](Status& status) {
    return blame(owner.get(), shoal::mrecv(std::move(message), buffer, status));
  });
}

inline Error start_mrecv(const Buffer& buffer, Held<HandleKind::message> held, NewRequest request) {
  request = imrecv(take_message(held), buffer);
  return {};
}

// The owner of a buffer is the process, a communicator or a session.
Error attach_buffer(auto& owner, void* address, Count size) {
  return owner.send_buffer.attach({address, size, is_sentinel(address, kNative.buffer_automatic)});
}

Error detach_buffer(auto& owner, void* address, Count& size) {
  SHOAL_LET(space, owner.send_buffer.detach());
  store(address, 0, space.automatic ? reinterpret_cast<void*>(kNative.buffer_automatic) : space.address);
  size = space.automatic ? 0 : space.size;
  return {};
}

Error flush_buffer(auto& owner) { return owner.send_buffer.flush(); }

template <class Owner>
Error start_flush_buffer(Owner& owner, NewRequest request) {
  Object* blamed = nullptr;
  if constexpr (std::is_same_v<Owner, Communicator>) blamed = &owner;
  return assign(request, owner.send_buffer.iflush(blamed));
}

inline Error buffer_attach(void* address, Count size) { return attach_buffer(process(), address, size); }
inline Error buffer_detach(void* address, Count& size) { return detach_buffer(process(), address, size); }
inline Error buffer_flush() { return flush_buffer(process()); }
inline Error start_buffer_flush(NewRequest request) { return start_flush_buffer(process(), request); }

}  // namespace shoal::bindings::glue
