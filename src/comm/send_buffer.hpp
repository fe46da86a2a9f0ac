// The space for buffered sends that a program attaches to its process or to a communicator. Messages take
// only their packed size from it, so it is large enough whichever ABI's MPI_BSEND_OVERHEAD it was sized with.
#pragma once

#include <list>
#include <memory>

#include "p2p/engine.hpp"

namespace shoal {

class SendBuffer {
 public:
  struct Space {
    void* address = nullptr;
    Bytes size = 0;
    bool automatic = false;  // MPI_BUFFER_AUTOMATIC; the other two are then not read
  };

  explicit SendBuffer(p2p::Engine& engine) : engine_(engine) {}

  bool attached() const { return attached_; }
  Error attach(const Space& space);
  // Waits for the messages in it. With nothing attached the result is an empty Space.
  Result<Space> detach();
  Error flush();
  // `owner` is as in Request, and may be null.
  Ref<Request> iflush(Object* owner);

  // `kept`, unless it is null, gets the send of the copy.
  Error send(const Buffer& buffer, int peer, const p2p::Envelope& envelope, TypeMark mark,
             Ref<p2p::Transfer>* kept);

 private:
  struct Pending {
    Ref<Request> send;
    Bytes position;  // counted on past the end of the space, which is used as a circle
    Bytes bytes;
    std::unique_ptr<std::byte[]> elsewhere;  // the data, if it is not in the space
  };

  bool has_room(Bytes bytes) const { return space_.automatic || used_ + bytes <= space_.size; }
  std::byte* place(Pending& message);
  void reclaim(bool all);

  p2p::Engine& engine_;
  bool attached_ = false;
  Space space_;
  std::list<Pending> pending_;  // oldest first
  Bytes end_ = 0;               // the position after the newest
  Bytes used_ = 0;
  Error failure_;  // the first since the last flush
};

}  // namespace shoal
