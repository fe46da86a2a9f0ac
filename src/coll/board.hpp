// Where a team's members post data for each other: a page per member, which only that member writes.
//
// Collectives proceed in rounds, numbered alike on all members. In a round a member may publish one post,
// read those of others, and then leaves the round. A post's slot and payload are reused only when all
// members have left its round, so a member can run several rounds ahead of the rest, but not without bound.
#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "p2p/engine.hpp"

namespace shoal::coll {

using Round = std::uint64_t;

struct alignas(kCacheLine) Post {
  static constexpr Bytes kInlineBytes = 40;

  std::atomic<Round> round;  // publishes the rest, and the payload
  std::uint64_t signature;
  Bytes total;  // what the member contributes to the whole collective
  union {
    std::array<std::byte, kInlineBytes> bytes;
    struct {
      shm::Offset chunk;
      bool shuttle;  // its one reader keeps it
    } outside;
  };
};

class Board final : shm::Chunks::Lender {
 public:
  static constexpr int kSlots = 62;

  struct Page {
    alignas(kCacheLine) std::atomic<Round> left;  // the member has finished reading all rounds up to this one
    // The sequence number of the member's last collective on host memory, which tells members with GPU
    // buffers that it will not join them. Publishes nothing.
    alignas(kCacheLine) std::atomic<std::uint64_t> on_host;
    std::array<std::atomic<std::uint64_t>, 7> device;  // for GPU collectives; zero at first
    std::array<Post, kSlots> posts;
  };

  // Precedes the pages.
  struct Header {
    std::atomic<int> departed;          // the last member to go frees the memory
    std::atomic<std::uint64_t> ending;  // see Team::sign_off(); publishes nothing
    alignas(kCacheLine) std::array<std::atomic<std::uint64_t>, 8> device;  // as above, but written by all
  };

  static Bytes bytes_for(int members) { return (members + 1) * shm::kPage; }

  // On a team that spans nodes, only the members of one node are at a board. They are then known by their
  // seats, and `ranks` lists them in that order. It can be used once it has its pages.
  Board(p2p::Engine& engine, std::span<const int> ranks, int seat);
  Board(const Board&) = delete;
  void attach(shm::Offset pages);
  bool attached() const { return header_ != nullptr; }

  const int seat;
  int rank_at(int member) const { return ranks_[member]; }

  // Boards are made with `new`. One deletes itself once it is abandoned and its posts have been read.
  void abandon();

  Header& header() const { return *header_; }
  Page& page(int member) const { return pages_[member]; }

  // Whether this round's post, with a payload of `bytes`, can be written now.
  bool has_room(Bytes bytes) {
    return (round_ <= all_left_ + kSlots && (bytes <= Post::kInlineBytes || lent_ + bytes <= budget_)) ||
           find_room(bytes);
  }
  int slowest() const { return slowest_; }  // the member that has_room() last failed for

  // Where to write the payload. Readers must know its size. A payload may be `given` away if this member will
  // not look at it once it is published, and the others will call done_with().
  std::byte* draft(Bytes bytes, bool given = false) {
    Post& post = own_->posts[slot_];
    if (bytes <= Post::kInlineBytes) return post.bytes.data();
    const shm::Offset shuttle =
        given && ranks_.size() == 2 ? engine_.take_shuttle(ranks_[1 - seat], bytes) : 0;
    const shm::Offset chunk = shuttle != 0 ? shuttle : lend(bytes);
    post.outside = {chunk, shuttle != 0};
    return node_.at(chunk);
  }

  void publish(std::uint64_t signature, Bytes total) {
    Post& post = own_->posts[slot_];
    post.signature = signature;
    post.total = total;
    post.round.store(round_, std::memory_order_release);
    wake_members();
  }

  // For a member that posts without waiting for others. It would otherwise stall on each slot in turn.
  void run_ahead() const { shm::take_line(&own_->posts[slot_ + (slot_ + 6 < kSlots ? 6 : 6 - kSlots)]); }

  // Starts to fetch the line of the next round's post.
  void expect_post() const { shm::take_line(&own_->posts[slot_ + 1 == kSlots ? 0 : slot_ + 1]); }
  // For a round in which all post; see Engine::mates_arrived().
  void look_at_mates() const;

  bool posted(int member) const { return post(member).round.load(std::memory_order_acquire) == round_; }
  const Post& post(int member) const { return pages_[member].posts[slot_]; }
  const std::byte* payload(int member, Bytes bytes) const {
    return bytes <= Post::kInlineBytes ? post(member).bytes.data() : node_.at(post(member).outside.chunk);
  }
  // Once, after the last look at another member's payload.
  void done_with(int member, Bytes bytes) {
    if (bytes > Post::kInlineBytes && post(member).outside.shuttle)
      engine_.keep_shuttle(ranks_[member], post(member).outside.chunk);
  }

  // Ends this member's part in the round. Payloads that it was reading may now be overwritten.
  void leave() {
    own_->left.store(round_++, std::memory_order_release);
    slot_ = slot_ + 1 == kSlots ? 0 : slot_ + 1;
    wake_members();
  }

  // Notes that every member has posted in this round, and so has left the one before.
  void all_posted() { all_left_ = round_ - 1; }

  void wake_members() const {
    if (node_.any_may_sleep(ranks_)) [[unlikely]]
      wake_sleepers();
  }

 private:
  struct Loan {
    Round round;  // of the last payload in it
    shm::Offset chunk;
    Bytes capacity;
  };

  ~Board() override;
  void collect() override;
  void forget() override;

  bool find_room(Bytes bytes);
  void look_at_members();
  void reclaim();
  void wake_sleepers() const;
  void take_loan(Bytes bytes);

  // Short payloads follow each other in one chunk, so that processors fetch their lines ahead.
  shm::Offset lend(Bytes bytes) {
    const Bytes span = round_up(bytes, kCacheLine);
    if (span > unused_) take_loan(span);
    Loan& loan = loans_.back();
    loan.round = round_;
    return loan.chunk + loan.capacity - std::exchange(unused_, unused_ - span);
  }

  p2p::Engine& engine_;
  shm::Node& node_;
  Header* header_ = nullptr;
  Page* pages_ = nullptr;
  Page* own_ = nullptr;
  std::span<const int> ranks_;
  Round round_ = 1;
  Round all_left_ = 0;   // a lower bound
  Round looked_in_ = 0;  // the last round that found no slot free
  int slot_ = 0;
  int slowest_ = 0;
  bool abandoned_ = false;
  Bytes lent_ = 0;
  Bytes unused_ = 0;  // at the end of the newest loan
  Bytes budget_;
  std::vector<Loan> loans_;
};
static_assert(sizeof(Board::Page) == shm::kPage);

}  // namespace shoal::coll
