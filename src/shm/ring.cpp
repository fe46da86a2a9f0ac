#include "shm/ring.hpp"

#include <algorithm>

namespace shoal::shm {

void RingWriter::open(Node& node, int receiver) {
  const Bytes bytes = node.tuning.ring_bytes;
  const Offset offset = node.reserve(Bytes{sizeof(Ring)} + bytes);
  ring_ = node.at<Ring>(offset);
  ring_->bytes = bytes;
  ring_->sender = node.rank;
  slots_ = ring_->slots();
  mask_ = bytes - 1;
  auto& stack = node.bell(receiver).new_rings;
  ring_->next_new = stack.load(std::memory_order_relaxed);
  while (!stack.compare_exchange_weak(ring_->next_new, offset, std::memory_order_release)) {
  }
}

bool RingWriter::make_room(Bytes span) {
  if (!ring_) return false;
  const Bytes free_until = ring_->receipt.consumed.load(std::memory_order_acquire) + mask_ + 1 - kCacheLine;
  full_ = ring_->receipt.full.load(std::memory_order_relaxed);
  const Bytes lap_end = (position_ | mask_) + 1;
  if (position_ + span > lap_end) {
    if (lap_end + span > free_until) return false;
    Slot* padding = slot(position_);
    padding->kind = 0;
    advance(padding, lap_end - position_);
  }
  limit_ = std::min(free_until, (position_ | mask_) + 1);
  return position_ + span <= limit_;
}

void RingReader::open(Node& node, Ring& ring) {
  node_ = &node;
  ring_ = &ring;
  slots_ = ring.slots();
  mask_ = ring.bytes - 1;
  receipt_due_ = ring.bytes / 4;
  advance(0);
}

const Slot* RingReader::skip_padding() {
  advance((position_ | mask_) + 1 - position_);
  return next_->stamp.load(std::memory_order_acquire) == Slot::stamp_at(position_) ? next_ : nullptr;
}

void RingReader::send_receipt() {
  ring_->receipt.consumed.store(position_, std::memory_order_release);
  receipt_due_ = position_ + (mask_ + 1) / 4;
  node_->wake(ring_->sender);
}

}  // namespace shoal::shm
