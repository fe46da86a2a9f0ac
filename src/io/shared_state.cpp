#include "io/shared_state.hpp"

#include <algorithm>

namespace shoal::io {

SharedState::SharedState(shm::Node& node, shm::Offset page, int ranks)
    : node_(node), page_(node.at<Page>(page)), stripes_(std::min(ranks, kMostStripes)) {}

void SharedState::free() {
  if (const shm::Offset images = page_->images) node_.free(images, 2 * image_bytes());
  node_.free(node_.offset_of(page_), sizeof(Page));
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
  return {bytes, reinterpret_cast<Marks*>(bytes + window())};
}

}  // namespace shoal::io
