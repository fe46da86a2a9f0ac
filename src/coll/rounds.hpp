// Rounds of the board: what algorithms wait for in one, the checks that follow, and the loop that most share.
#pragma once

#include <algorithm>
#include <bit>

#include "coll/record.hpp"
#include "coll/signature.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// Until this rank can post `bytes`.
inline auto room(Team& team, Bytes bytes) {
  return until(team, shm::kAnybody, [&team, bytes] {
    if (team.board.has_room(bytes)) return true;
    team.wait.awaited = team.board.rank_at(team.board.slowest());
    return false;
  });
}

// Until the other members of the range have posted. A rank that sleeps is woken only by the highest one
// still missing, since ranks tend to arrive in ascending order. On one node a member is its own seat.
template <bool kOneNode = true>
auto posts(Team& team, Range range) {
  catch_up_record(team);
  return until(team, shm::kAnybody, [&team, range, member = range.end() - 1]() mutable {
    for (; member >= range.first; --member) {
      if (member == (kOneNode ? team.me : team.board.seat) || team.board.posted(member)) continue;
      team.wait.awaited = team.board.rank_at(member);
      if (team.engine.node.tuning.crowded && range.size == team.size) team.board.look_at_mates();
      return false;
    }
    return true;
  });
}

// For after posts(). With `total` at 0 or above, their sizes must match too.
inline Error check_posts(Team& team, Range range, Signature signature, Bytes total = -1) {
  for (int member = range.first; member < range.end(); ++member) {
    if (member == team.me) continue;
    const Post& post = team.board.post(member);
    if (post.signature != signature) [[unlikely]]
      return mismatch(team, member, post.signature, signature);
    if (total >= 0 && post.total != total) [[unlikely]]
      return size_mismatch(team, member, post.total, total);
  }
  if (range.size == team.size) team.board.all_posted();
  return {};
}

// Leaves the round on every way out of a scope, so that an error does not hold up the other members.
class InRound {
 public:
  explicit InRound(Team& team) : board_(team.board) {}
  InRound(const InRound&) = delete;
  ~InRound() { board_.leave(); }

 private:
  Board& board_;
};

// An algorithm in each of whose rounds this rank may post, and then reads the posts of some members. It is
// a small value, which is copied if it has to wait.
template <class A>
concept Rounds = requires(A algorithm) {
  { algorithm.posting() } -> std::same_as<Bytes>;  // the payload's size, or kNoPost
  algorithm.post();
  { algorithm.sources() } -> std::same_as<Range>;
  { algorithm.read() } -> std::same_as<Error>;  // a failure ends the collective
  { algorithm.next() } -> std::same_as<bool>;   // false after the last round
};

inline constexpr Bytes kNoPost = -1;

template <Rounds A>
[[gnu::noinline]] Task finish_rounds(Team& team, A algorithm, bool posted) {
  do {
    const InRound round(team);
    if (!std::exchange(posted, false) && algorithm.posting() != kNoPost) {
      co_await room(team, algorithm.posting());
      algorithm.post();
    }
    co_await posts(team, algorithm.sources());
    SHOAL_CO_TRY(algorithm.read());
  } while (algorithm.next());
  co_return {};
}

// A short collective has one round, and seldom waits longer than it may linger. It then needs no coroutine,
// which would double its instructions.
template <Rounds A>
[[gnu::always_inline]] inline Task run_rounds(Team& team, A algorithm) {
  Error error;
  try {
    if (algorithm.posting() != kNoPost) {
      if (!room(team, algorithm.posting()).await_ready()) return finish_rounds(team, algorithm, false);
      algorithm.post();
    }
    if (!posts(team, algorithm.sources()).await_ready()) return finish_rounds(team, algorithm, true);
    error = algorithm.read();
  } catch (...) {
    error = out_of_memory();  // as in a coroutine, the round must still be left
  }
  team.board.leave();
  if (error || !algorithm.next()) return Task::ended(std::move(error));
  return finish_rounds(team, algorithm, false);
}

// The bytes per round where every member posts and reads.
inline Bytes exchange_step(const Team& team) {
  return team.engine.node.tuning.round_bytes << (team.size == 2 ? 1 : 0);
}

// The bytes per round where data flows one way: few enough that readers start early.
inline Bytes pipeline_step(const Team& team, Bytes total) {
  const Bytes most = team.engine.node.tuning.round_bytes;
  if (total <= most / 8) return most / 8;
  return std::clamp(static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(total / 4))), most / 8,
                    most);
}

// On an intercommunicator, the ranks beside the root are told neither who it is nor the size. A round in
// which it says so lets them keep count of the rounds that follow.
Task find_root(Team& team, const Call& call, int& root, Bytes& total);

}  // namespace shoal::coll
