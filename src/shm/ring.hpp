// The packets from one rank to another, in order. The sender makes the ring on first use and writes its
// slots; the receiver writes only `Receipt`. A packet starts on a cache line, with its stamp and the start
// of its payload in that same line, so a small message moves one line.
#pragma once

#include <atomic>

#include "shm/node.hpp"

namespace shoal::shm {

struct Slot {
  std::atomic<std::uint32_t> stamp;  // names the position; publishes the rest of the packet
  std::uint16_t bytes;               // of what follows this header
  std::uint16_t kind;                // 0 pads to the end of the ring

  std::byte* body() { return reinterpret_cast<std::byte*>(this + 1); }
  const std::byte* body() const { return reinterpret_cast<const std::byte*>(this + 1); }
  static constexpr Bytes span(Bytes body) { return (body + 8 + kCacheLine - 1) & -kCacheLine; }
  // Never 0, and different on each of 2^31 lines in a row.
  static std::uint32_t stamp_at(Bytes position) { return static_cast<std::uint32_t>(position >> 5) | 1; }
};

struct Ring {
  alignas(2 * kCacheLine) Offset next_new;
  Bytes bytes;
  int sender;
  struct alignas(2 * kCacheLine) Receipt {
    std::atomic<Bytes> consumed;  // frees the slots before it; told once per quarter of the ring
    std::atomic<bool> full;       // the receiver holds all the unmatched data that it will take
  } receipt;

  std::byte* slots() { return reinterpret_cast<std::byte*>(this + 1); }
};

class RingWriter {
 public:
  // Makes the ring and tells the receiver of it.
  void open(Node& node, int receiver);
  bool is_open() const { return ring_ != nullptr; }

  // Room for a packet of up to a quarter of the ring, or null. Nothing is sent until publish().
  Slot* claim(Bytes body) {
    if (position_ + Slot::span(body) > limit_ && !make_room(Slot::span(body))) [[unlikely]]
      return nullptr;
    return slot(position_);
  }

  void publish(Slot* packet, std::uint16_t kind, Bytes body) {
    packet->bytes = static_cast<std::uint16_t>(body);
    packet->kind = kind;
    advance(packet, Slot::span(body));
    // In a stream of short packets each store would wait for its line. This far on, no receiver is polling.
    constexpr Bytes kAhead = 12 * kCacheLine;
    if (Slot::span(body) == kCacheLine && position_ + kAhead < limit_) take_line(slot(position_ + kAhead));
  }

  // Where the latest packet ends.
  Bytes position() const { return position_; }
  // Starts to fetch the line of the next packet, which its receiver may be polling.
  void expect_packet() const { take_line(slot(position_)); }

  // Whether the receiver wants no more data that it has not asked for. It may be one ring's worth stale.
  bool receiver_full() { return full_ && (full_ = ring_->receipt.full.load(std::memory_order_relaxed)); }

 private:
  Slot* slot(Bytes position) const { return reinterpret_cast<Slot*>(slots_ + (position & mask_)); }
  bool make_room(Bytes span);

  void advance(Slot* packet, Bytes span) {
    const std::uint32_t stamp = Slot::stamp_at(position_);
    position_ += span;
    // The receiver looks here next, where an old payload could pass for a stamp. One line is kept free so
    // that it can be defaced.
    auto& next = slot(position_)->stamp;
    if (next.load(std::memory_order_relaxed) == Slot::stamp_at(position_)) [[unlikely]]
      next.store(0, std::memory_order_relaxed);
    packet->stamp.store(stamp, std::memory_order_release);
  }

  std::byte* slots_ = nullptr;
  Bytes mask_ = 0;
  Bytes position_ = 0;
  Bytes limit_ = 0;  // how far packets are known to fit without wrapping
  bool full_ = false;
  Ring* ring_ = nullptr;
};

class RingReader {
 public:
  void open(Node& node, Ring& ring);
  bool is_open() const { return ring_ != nullptr; }

  // The next packet, or null. It stays valid until pop().
  const Slot* peek() {
    if (next_->stamp.load(std::memory_order_acquire) != Slot::stamp_at(position_)) return nullptr;
    return next_->kind != 0 ? next_ : skip_padding();
  }

  // Where that packet ends.
  Bytes end_of_next() const { return position_ + Slot::span(next_->bytes); }
  void pop() { advance(Slot::span(next_->bytes)); }
  void set_full(bool full) { ring_->receipt.full.store(full, std::memory_order_relaxed); }

 private:
  const Slot* skip_padding();
  void send_receipt();

  void advance(Bytes span) {
    position_ += span;
    next_ = reinterpret_cast<const Slot*>(slots_ + (position_ & mask_));
    if (position_ >= receipt_due_) [[unlikely]]
      send_receipt();
  }

  static constinit inline const Slot kNothing{};

  const Slot* next_ = &kNothing;
  Bytes position_ = 0;
  std::byte* slots_ = nullptr;
  Bytes mask_ = 0;
  Bytes receipt_due_ = 0;
  Ring* ring_ = nullptr;
  Node* node_ = nullptr;
};

}  // namespace shoal::shm
