#include "io/shared_state.hpp"

#include <algorithm>

namespace shoal::io {

int SharedState::keeper_in(const Communicator& comm) {
  int rank = 0;
  while (!comm.engine.near(comm.job_rank_of(rank))) ++rank;
  return rank;
}

// No node has a second mover before all have one.
SharedState::SharedState(Communicator& comm, shm::Offset page)
    : comm_(comm), node_(comm.engine.node), page_(node_.at<Page>(page)) {
  std::map<p2p::NodeKey, int> seen;
  std::vector<std::pair<int, int>> turns;
  turns.reserve(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank)
    turns.emplace_back(seen[comm.engine.node_of(comm.job_rank_of(rank))]++, rank);
  std::sort(turns.begin(), turns.end());
  for (int stripe = 0; stripe < std::min(comm.size(), kMostStripes); ++stripe)
    movers_.push_back(turns[stripe].second);
}

Error SharedState::connect() {
  if (!rma::has_far_members(comm_)) return {};
  SHOAL_LET(courier, rma::Courier::make(comm_, page_->seat, this, {0, kImagesAddress + 2 * window()}));
  courier_ = std::move(courier);
  return {};
}

void SharedState::close() {
  if (courier_) courier_->drain();
  courier_.reset();
  if (comm_.rank() != keeper_in(comm_)) return;
  if (const shm::Offset images = page_->images) node_.free(images, 2 * image_bytes());
  free_page(node_, node_.offset_of(page_));
}

Result<Count> SharedState::use_pointer(OpKind op, Count operand) const {
  if (near(0)) {
    const rma::Holding holding(page_->seat.guard, comm_.engine);
    return std::exchange(page_->pointer, op == OpKind::replace ? operand : page_->pointer + operand);
  }
  Count old = 0;
  const rma::Operation operation{{op, Element::int64, true},
                                 Buffer::raw(&operand, sizeof old),
                                 Buffer::raw(&old, sizeof old),
                                 Buffer::raw(nullptr, sizeof old)};
  SHOAL_TRY(courier_->send(0, operation, {0, sizeof old}, true));
  SHOAL_TRY(courier_->finish(0, rma::Courier::Ending::remote));
  return old;
}

bool SharedState::provide_images() const {
  if (page_->images != 0) return true;
  const shm::Offset images = node_.allocate(2 * image_bytes());
  shm::Offset none = 0;
  if (images != 0 && !page_->images.compare_exchange_strong(none, images))
    node_.free(images, 2 * image_bytes());
  return images != 0;
}

SharedState::Image SharedState::image(int which, Bytes first, Bytes end) const {
  std::byte* bytes = node_.at(page_->images) + which * image_bytes();
  first = std::max(first - first % shm::kPage, prepared_[which]);
  if (first < end) {
    prepared_[which] = round_up(end, shm::kPage);
    node_.host.prepare(bytes + first, prepared_[which] - first);
  }
  return {bytes, Marks::at(bytes + window(), window()),
          reinterpret_cast<std::byte*>(kImagesAddress + which * window())};
}

// An order is for the pointer, or for one image, and never in bulk.
Error SharedState::admit(std::span<const iovec> runs) {
  const auto first = reinterpret_cast<Bytes>(runs.front().iov_base);
  const Bytes image = kImagesAddress + (first >= kImagesAddress + window() ? window() : 0);
  const auto fits = [&](const iovec& run) {
    const Bytes at = reinterpret_cast<Bytes>(run.iov_base) - image;
    const auto length = static_cast<Bytes>(run.iov_len);
    if (first == 0) return runs.size() == 1 && length == sizeof(Count);
    return page_->images != 0 && at >= 0 && at + length <= window() && length <= rma::Order::kMostBytes;
  };
  return std::all_of(runs.begin(), runs.end(), fits)
             ? Error()
             : fail(ErrorClass::intern, "a file access was malformed");
}

Error SharedState::copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes /*bytes*/) {
  const auto move = [&](void* place, std::size_t length) {
    way == Way::read ? std::memcpy(packed, place, length) : std::memcpy(place, packed, length);
    packed += length;
  };
  const auto first = reinterpret_cast<Bytes>(runs.front().iov_base);
  if (first < kImagesAddress) {
    move(&page_->pointer, sizeof(Count));
    return {};
  }
  const Image here = image(first >= kImagesAddress + window() ? 1 : 0, 0, 0);
  Marker marker(here.marks);
  for (const iovec& run : runs) {
    const Bytes at = static_cast<std::byte*>(run.iov_base) - here.address;
    move(here.bytes + at, run.iov_len);
    if (way == Way::write) marker.mark(at, run.iov_len);
  }
  return {};
}

}  // namespace shoal::io
