#include "comm/messages.hpp"

#include "comm/process.hpp"
#include "comm/requests.hpp"
#include "comm/session.hpp"

namespace shoal {
namespace {

// Complete as soon as it is started.
class Immediate : public Request {
 public:
  void start() override {
    restart();
    act();
    complete = true;
  }
  Error cancel() override { return {}; }

 private:
  virtual void act() { status = kProcNullStatus; }
};

SendBuffer& space_for(Communicator& comm) {
  if (comm.send_buffer.attached()) return comm.send_buffer;
  auto* session = static_cast<Session*>(comm.roster.session.get());
  return session && session->send_buffer.attached() ? session->send_buffer : comm.process.send_buffer;
}

TypeMark mark_of(const Communicator& comm, const Half& out) {
  return comm.process.strictness ? comm.process.strictness->mark_of_send(out.buffer.bytes) : TypeMark();
}

Error send_buffered(Communicator& comm, const Half& out, TypeMark mark, Ref<p2p::Transfer>* kept) {
  if (out.rank == kProcNull) return {};
  return space_for(comm).send(out.buffer, comm.job_rank_of(out.rank), comm.envelope(comm.rank(), out.tag),
                              mark, kept);
}

class BufferedSend final : public Immediate, p2p::Activity {
 public:
  BufferedSend(Communicator& comm, const Half& out)
      : comm_(comm), out_(out), mark_(mark_of(comm, out)), layout_(out.buffer.layout) {
    owner = &comm;
  }

  // It then follows the send of the copy, whose room in the buffer must be free when it completes.
  Error cancel() override {
    if (!send_ || !complete) return {};
    SHOAL_TRY(send_->cancel());
    status.cancelled = send_->status.cancelled;
    if (send_->complete) return {};
    complete = false;
    retain();
    comm_.engine.activate(*this);
    return {};
  }

 private:
  bool advance() override {
    const bool kept = send_->recall == Recall::none && !send_->status.cancelled;
    if (!send_->complete && !kept) return false;
    status.cancelled = send_->status.cancelled;
    hook.unlink();
    comm_.engine.complete(*this);
    release();
    return true;
  }
  int awaited() const override { return shm::kNobody; }

  void act() override {
    send_ = {};
    error = send_buffered(comm_, out_, mark_, &send_);
  }

  Communicator& comm_;
  const Half out_;
  const TypeMark mark_;
  const Ref<const Datatype> layout_;  // the program may free the type meanwhile
  Ref<p2p::Transfer> send_;
};

Ref<Request> persistent(Ref<Request> request) {
  request->persistent = true;
  if (auto* transfer = dynamic_cast<p2p::Transfer*>(request.get()); transfer && transfer->engine.strict())
    transfer->engine.inspector->prepared(*transfer);
  return request;
}

// Sends a copy, if the data cannot leave at once, so that the buffer is free to receive.
Result<PrivateBytes> vacate(Communicator& comm, Half& out) {
  if (detail::send_now(comm, out)) {
    out.rank = kProcNull;
    return PrivateBytes();
  }
  PrivateBytes copy = allocate_private(out.buffer.bytes);
  SHOAL_TRY(pack_whole(comm.engine, out.buffer, copy.get()));
  out.buffer = Buffer::raw(copy.get(), out.buffer.bytes);
  return copy;
}

Ref<Request> start_both(Communicator& comm, const Half& out, const Half& in, PrivateBytes copy) {
  Ref<Request> receiving = irecv(comm, in);
  if (detail::send_now(comm, out)) return receiving;
  Ref<Request> sending = isend(comm, out);
  return join(comm.engine, &comm, {receiving, sending}, receiving.get(), std::move(copy));
}

// Null if there is none and the call must not block.
Result<p2p::Message*> look_for(Communicator& comm, int source, int tag, bool block) {
  const p2p::Envelope pattern = comm.envelope(source, tag);
  p2p::Message* message = nullptr;
  Error revoked;
  const auto found = [&] {
    message = comm.engine.probe(pattern);
    if (!message) revoked = comm.engine.revoked(pattern.context);
    return message || revoked;
  };
  if (block)
    comm.engine.wait_until(found, [&](diagnosis::Wait& wait) {
      p2p::explain_receive(wait, diagnosis::Item::Kind::probe, detail::job_rank_of_source(comm, source),
                           pattern);
    });
  else
    comm.engine.test(found);
  SHOAL_TRY(std::move(revoked));
  return message;
}

Claimed claim(Communicator& comm, p2p::Message& message) {
  message.owner = &comm;
  return {comm.engine.claim(message), message.status()};
}

}  // namespace

Ref<Request> detail::proc_null_request(Object* owner) {
  Ref<Request> request = make_ref<Immediate>();
  request->owner = owner;
  return request;
}

Error detail::sendrecv_with_request(Communicator& comm, const Half& out, const Half& in, Status& status) {
  const Ref<Request> receiving = irecv(comm, in);
  Error sent = send(comm, out);
  SHOAL_TRY(await(comm.engine, *receiving, status));
  return sent;
}

Ref<Request> send_init(Communicator& comm, const Half& out, p2p::Mode mode) {
  return persistent(detail::prepare(comm, out, mode));
}

Ref<Request> recv_init(Communicator& comm, const Half& in) {
  return persistent(detail::prepare(comm, in, p2p::Mode::receive));
}

Error bsend(Communicator& comm, const Half& out) {
  return send_buffered(comm, out, mark_of(comm, out), nullptr);
}

Result<Ref<Request>> ibsend(Communicator& comm, const Half& out) {
  Ref<Request> request = detail::started(make_ref<BufferedSend>(comm, out));
  SHOAL_TRY(std::move(request->error));
  return request;
}

Ref<Request> bsend_init(Communicator& comm, const Half& out) {
  return persistent(make_ref<BufferedSend>(comm, out));
}

Ref<Request> isendrecv(Communicator& comm, const Half& out, const Half& in) {
  return start_both(comm, out, in, {});
}

Error sendrecv_replace(Communicator& comm, const Half& out, int source, int recvtag, Status& status) {
  const Half in{out.buffer, source, recvtag};
  if (source == kProcNull) return sendrecv(comm, out, in, status);
  Half rest = out;
  auto copy = vacate(comm, rest);
  if (!copy.ok()) return copy.take_error();
  return sendrecv(comm, rest, in, status);
}

Result<Ref<Request>> isendrecv_replace(Communicator& comm, const Half& out, int source, int recvtag) {
  Half rest = out;
  SHOAL_LET(copy, vacate(comm, rest));
  return start_both(comm, rest, {out.buffer, source, recvtag}, std::move(copy));
}

Result<Status> probe(Communicator& comm, int source, int tag) {
  if (source == kProcNull) return kProcNullStatus;
  const Ref<Communicator> alive(&comm);  // another thread may free it during the wait
  SHOAL_LET(message, look_for(comm, source, tag, true));
  return message->status();
}

Result<std::optional<Status>> iprobe(Communicator& comm, int source, int tag) {
  if (source == kProcNull) return std::optional(kProcNullStatus);
  SHOAL_LET(message, look_for(comm, source, tag, false));
  return message ? std::optional(message->status()) : std::nullopt;
}

Result<Claimed> mprobe(Communicator& comm, int source, int tag) {
  if (source == kProcNull) return Claimed{{}, kProcNullStatus};
  const Ref<Communicator> alive(&comm);  // another thread may free it during the wait
  SHOAL_LET(message, look_for(comm, source, tag, true));
  return claim(comm, *message);
}

Result<std::optional<Claimed>> improbe(Communicator& comm, int source, int tag) {
  if (source == kProcNull) return std::optional(Claimed{{}, kProcNullStatus});
  SHOAL_LET(message, look_for(comm, source, tag, false));
  return message ? std::optional(claim(comm, *message)) : std::nullopt;
}

Error mrecv(Ref<p2p::Message> message, const Buffer& buffer, Status& status) {
  if (!message) {
    status = kProcNullStatus;
    return {};
  }
  p2p::Engine& engine = message->engine;
  return await(engine, *imrecv(std::move(message), buffer), status);
}

Ref<Request> imrecv(Ref<p2p::Message> message, const Buffer& buffer) {
  if (!message) return detail::started(detail::proc_null_request(nullptr));
  p2p::Engine& engine = message->engine;
  Ref<Object> owner = message->owner;
  Ref<Request> request = engine.prepare(buffer, std::move(message));
  request->owner = std::move(owner);
  return detail::started(std::move(request));
}

}  // namespace shoal
