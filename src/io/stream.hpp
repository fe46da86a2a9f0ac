// The program's buffer as the bytes that the file holds, taken or delivered in order, a piece at a time. It
// hides the buffer's layout, its kind of memory and the file's representation. Its scratch memory is as
// large as the largest piece, and there is none for contiguous host memory in the native representation.
#pragma once

#include "comm/requests.hpp"
#include "io/representation.hpp"

namespace shoal::io {

enum class Direction : bool { read, write };

// The buffer of a call. `type` is committed, and not read if `count` is 0.
struct Data {
  const void* base = nullptr;
  Count count = 0;
  Datatype* type = nullptr;
};

class Stream {
 public:
  explicit Stream(p2p::Device& device) : device_(&device) {}
  Error open(const Data& data, const Representation* representation);

  Bytes size() const { return size_; }
  // Whether pieces are the buffer itself, and so may be of any length.
  bool direct() const { return !representation_ && !buffer_.layout && !on_gpu_; }
  // How many packed bytes of the buffer the first `bytes` of the stream stand for.
  Bytes packed_size(Bytes bytes) const;

  // The next `length` bytes, valid until the next call.
  Result<const std::byte*> take(Bytes length);

  // Where to put the next bytes, up to `length` of them; deliver() then says how many there are.
  std::byte* room(Bytes length);
  Error deliver(Bytes length);

 private:
  class Scratch {
   public:
    // Keeps the first `kept` bytes.
    std::byte* hold(Bytes bytes, Bytes kept = 0);

   private:
    PrivateBytes bytes_;
    Bytes capacity_ = 0;
  };

  // A boundary between basic elements.
  struct Cut {
    Count elements = 0;
    Bytes stored = 0;
    Bytes packed = 0;
  };
  enum Rounding { down = -1, up = 1 };

  Cut cut_at(Bytes stored, Rounding rounding) const;
  // For a write these take from the buffer, and for a read they fill it.
  Error copy(Direction direction, Bytes offset, std::byte* packed, Bytes length);
  Error convert(Direction direction, const Cut& from, const Cut& to, std::byte* stored);

  p2p::Device* device_;
  void* base_ = nullptr;
  Ref<Datatype> type_;
  Buffer buffer_;
  bool on_gpu_ = false;
  const Representation* representation_ = nullptr;
  Ref<Datatype> stored_type_;
  Bytes size_ = 0;
  Bytes done_ = 0;
  Cut converted_;  // delivered bytes beyond it are part of an element, and wait at the front of `piece_`
  Scratch piece_;
  Scratch packed_;
};

}  // namespace shoal::io
