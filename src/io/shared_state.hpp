// What the ranks of one open file keep in the node's memory: the shared file pointer, and two images of a
// window of the file, in which collective calls merge their pieces. The images have a fixed size, are
// allocated on first use, and take memory only where they have been touched.
#pragma once

#include <atomic>

#include "shm/node.hpp"

namespace shoal::io {

class SharedState {
 public:
  static constexpr Bytes kStripe = 512 * kKiB;  // the part of a window that one rank reads or writes
  static constexpr int kMostStripes = 8;

  using Marks = std::atomic<std::uint64_t>;  // a bit for each of 64 bytes
  struct Image {
    std::byte* bytes;
    Marks* marks;  // the bytes that are to be written; all clear between windows
  };

  // One rank makes the page, and frees it once no rank uses it. 0 if memory has run out.
  static shm::Offset make_page(shm::Node& node) { return node.allocate(sizeof(Page)); }
  SharedState(shm::Node& node, shm::Offset page, int ranks);
  void free();

  // In etypes. It orders nothing but itself.
  std::atomic<Count>& pointer() const { return page_->pointer; }

  int stripes() const { return stripes_; }
  Bytes window() const { return stripes_ * kStripe; }
  // False if memory has run out. Otherwise all ranks have the images after their next collective.
  bool provide_images() const;
  // Bytes [first, end) of it are about to be used.
  Image image(int which, Bytes first, Bytes end) const;

 private:
  struct Page {
    std::atomic<Count> pointer;
    std::atomic<shm::Offset> images;
  };

  Bytes image_bytes() const { return window() + window() / 8; }

  shm::Node& node_;
  Page* page_;
  int stripes_;
  mutable std::array<Bytes, 2> prepared_{};  // the end of what this rank has had mapped, in each image
};

}  // namespace shoal::io
