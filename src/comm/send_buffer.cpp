#include "comm/send_buffer.hpp"

#include "comm/requests.hpp"

namespace shoal {

Error SendBuffer::attach(const Space& space) {
  if (attached_) return fail(ErrorClass::buffer, "a buffer is attached already, and must be detached first");
  if (!space.automatic && space.size < 0) return fail(ErrorClass::arg, "size = {} is negative", space.size);
  if (!space.automatic && space.size > 0 && !space.address)
    return fail(ErrorClass::buffer, "buffer is null, but size = {}", space.size);
  attached_ = true;
  space_ = space;
  return {};
}

Result<SendBuffer::Space> SendBuffer::detach() {
  SHOAL_TRY(flush());
  attached_ = false;
  return std::exchange(space_, {});
}

Error SendBuffer::flush() {
  engine_.wait_until(
      [&] {
        reclaim(false);
        return pending_.empty();
      },
      [&](diagnosis::Wait& wait) {
        for (const Pending& message : pending_)
          if (!message.send->complete) message.send->explain(wait);
      });
  return std::move(failure_);
}

Ref<Request> SendBuffer::iflush(Object* owner) {
  std::vector<Ref<Request>> sends;
  for (const Pending& message : pending_) sends.push_back(message.send);
  return join(engine_, owner, std::move(sends));
}

Error SendBuffer::send(const Buffer& buffer, int peer, const p2p::Envelope& envelope, TypeMark mark,
                       Ref<p2p::Transfer>* kept) {
  engine_.tend();
  // Room is demanded even of a message that could leave at once, or a program would fail only now and then.
  reclaim(false);
  if (!has_room(buffer.bytes)) {
    if (!attached_)
      return fail(ErrorClass::buffer,
                  "no buffer is attached for a message of {} bytes. See MPI_Buffer_attach", buffer.bytes);
    const bool found = engine_.test([&] {
      reclaim(true);
      return has_room(buffer.bytes);
    });
    if (!found)
      return fail(ErrorClass::buffer,
                  "a message of {} bytes does not fit the attached buffer, which has {} of {} bytes free",
                  buffer.bytes, space_.size - used_, space_.size);
  }
  if (!kept && engine_.send_now(buffer, peer, envelope)) return {};

  Pending message{.bytes = buffer.bytes};
  std::byte* copy = place(message);
  SHOAL_TRY(pack_whole(engine_, buffer, copy));
  const Ref<p2p::Transfer> send =
      engine_.prepare(Buffer::raw(copy, buffer.bytes), peer, envelope, p2p::Mode::standard);
  send->buffered = true;
  send->mark = mark;
  message.send = send;
  if (kept) *kept = send;
  used_ += buffer.bytes;
  pending_.emplace_back(std::move(message)).send->start();
  return {};
}

// Private memory stands in where the space has enough bytes free but not in one piece, so that whether a
// message fits never depends on the order in which earlier ones left.
std::byte* SendBuffer::place(Pending& message) {
  if (pending_.empty()) end_ = 0;
  if (!space_.automatic && space_.size > 0 &&
      !engine_.device.holds(Buffer::raw(space_.address, space_.size))) {
    const Bytes oldest = pending_.empty() ? 0 : pending_.front().position;
    message.position = end_ % space_.size + message.bytes <= space_.size ? end_ : round_up(end_, space_.size);
    if (message.position + message.bytes - oldest <= space_.size) {
      end_ = message.position + message.bytes;
      return static_cast<std::byte*>(space_.address) + message.position % space_.size;
    }
  }
  message.position = end_;
  message.elsewhere = allocate_private(message.bytes);
  return message.elsewhere.get();
}

// Unless `all`, stops at the oldest message that has not left.
void SendBuffer::reclaim(bool all) {
  for (auto message = pending_.begin(); message != pending_.end();) {
    if (!message->send->complete) {
      if (!all) return;
      ++message;
      continue;
    }
    if (!failure_) failure_ = message->send->error.copy();
    used_ -= message->bytes;
    message = pending_.erase(message);
  }
}

}  // namespace shoal
