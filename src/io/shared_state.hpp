// What the ranks of one open file share: the file pointer, which lies on rank 0's node, and on each node two
// images of a window of the file, in which collective calls merge their pieces. Each stripe of a window has
// a *mover*, whose node's image is the one that counts. Far ranks reach all this by one-sided orders.
// The images have a fixed size, are allocated on first use, and take memory only where they are touched.
#pragma once

#include "io/marks.hpp"
#include "rma/courier.hpp"

namespace shoal::io {

class SharedState final : rma::Memory {
 public:
  static constexpr Bytes kStripe = 512 * kKiB;
  static constexpr int kMostStripes = 8;

  struct Image {
    std::byte* bytes;
    Marks marks;         // the bytes that are to be written; all clear between windows
    std::byte* address;  // of `bytes`, in an order
  };

  // The first of this node's ranks. It makes the page, and frees it once no rank uses it.
  static int keeper_in(const Communicator& comm);
  // 0 if memory has run out.
  static shm::Offset make_page(shm::Node& node) { return node.allocate(sizeof(Page)); }
  static void free_page(shm::Node& node, shm::Offset page) { node.free(page, sizeof(Page)); }
  SharedState(Communicator& comm, shm::Offset page);
  Error connect();
  void close();

  // Null unless there are far ranks.
  rma::Courier* courier() const { return courier_.get(); }
  bool near(int rank) const { return comm_.engine.near(comm_.job_rank_of(rank)); }

  // Adds to the pointer, replaces it or leaves it, and returns what it was. In etypes.
  Result<Count> use_pointer(OpKind op, Count operand = 0) const;

  const std::vector<int>& movers() const { return movers_; }  // by stripe
  Bytes window() const { return std::ssize(movers_) * kStripe; }
  // False if memory has run out. Otherwise this node's ranks have the images after their next collective.
  bool provide_images() const;
  // Bytes [first, end) of it are about to be used.
  Image image(int which, Bytes first, Bytes end) const;

 private:
  struct Page {
    rma::Seat seat;  // whose guard is that of the pointer
    Count pointer;
    std::atomic<shm::Offset> images;
  };
  // In an order the pointer lies at 0, and the images follow.
  static constexpr Bytes kImagesAddress = shm::kPage;

  Error admit(std::span<const iovec> runs) override;
  Error copy(Way way, std::span<const iovec> runs, std::byte* packed, Bytes bytes) override;
  Bytes image_bytes() const { return window() + Marks::bytes_for(window()); }

  Communicator& comm_;
  shm::Node& node_;
  Page* page_;
  std::vector<int> movers_;
  std::unique_ptr<rma::Courier> courier_;
  mutable std::array<Bytes, 2> prepared_{};  // the end of what this rank has had mapped, in each image
};

}  // namespace shoal::io
