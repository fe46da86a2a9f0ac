// A write makes one system call for each piece of the view. Reading the holes and writing them back would
// take fewer, but would undo what anyone else writes there meanwhile. A read can pass over holes safely.
#include "io/independent.hpp"

namespace shoal::io {
namespace {

constexpr Bytes kStep = 512 * kKiB;  // of data that passes through scratch memory
constexpr Bytes kShortHole = 4 * kKiB;

class Mover {
 public:
  Mover(const Storage& storage, Transfer& transfer, Lock& lock)
      : storage_(storage),
        transfer_(transfer),
        view_(*transfer.view),
        stream_(transfer.stream),
        lock_(lock) {}

  Error run() {
    for (Span rest = transfer_.positions; rest.size() > 0;) {
      const Span step = next_step(rest);
      SHOAL_TRY(transfer_.direction == Direction::write ? write(step) : read(step));
      if (transfer_.positions.first + transfer_.done < step.end) break;  // the file has ended
      rest.first = step.end;
    }
    return {};
  }

 private:
  bool may_sieve() const {
    return transfer_.direction == Direction::read && view_.ascending() && view_.typical_run() < kShortPiece;
  }

  Span next_step(Span rest) const {
    if (may_sieve()) return {rest.first, view_.position_at(view_.offset_of(rest.first) + kStep, rest)};
    return {rest.first, stream_.direct() ? rest.end : std::min(rest.end, rest.first + kStep)};
  }

  // Calls `move(offset, bytes)` for each stretch of touching pieces, until one is not moved in full.
  template <class Move>
  Error for_each_stretch(Span step, const Bytes& moved, const Move& move) const {
    Error error;
    Span stretch;
    Bytes asked = 0;
    const auto finish = [&] {
      if (error || moved < asked || stretch.size() == 0) return;
      asked += stretch.size();
      error = move(stretch.first, stretch.size());
    };
    view_.for_each_piece(step, [&](Bytes offset, Bytes bytes) {
      if (offset != stretch.end) {
        finish();
        stretch.first = offset;
      }
      stretch.end = offset + bytes;
    });
    finish();
    return error;
  }

  template <class Work>
  Error unlocked(const Work& work) const {
    // A rank's threads share its locks on the file, so the rank's own lock has to keep them apart.
    if (transfer_.atomic) return work();
    const Lock::Opening opening(lock_);
    return work();
  }

  Error write(Span step) {
    SHOAL_LET(from, stream_.take(step.size()));
    Bytes moved = 0;
    Error error = unlocked([&, data = from] {
      return for_each_stretch(step, moved, [&](Bytes offset, Bytes bytes) {
        return storage_.write(offset, data + moved, bytes, moved);
      });
    });
    transfer_.done += moved;
    return error;
  }

  Error read(Span step) {
    std::byte* to = stream_.room(step.size());
    Bytes moved = 0;
    Error error = unlocked([&] {
      if (may_sieve() && is_dense(step)) return sieve(step, to, moved);
      return for_each_stretch(step, moved, [&](Bytes offset, Bytes bytes) {
        return storage_.read(offset, to + moved, bytes, moved);
      });
    });
    SHOAL_TRY(stream_.deliver(moved));
    transfer_.done += moved;
    return error;
  }

  bool is_dense(Span step) const {
    const Bytes holes = view_.bounds(step).size() - step.size();
    return holes > 0 && holes <= step.size() / view_.typical_run() * kShortHole;
  }

  // Reads the pieces and the holes between them at once.
  Error sieve(Span step, std::byte* to, Bytes& moved) {
    const Span bounds = view_.bounds(step);
    if (!image_) image_ = allocate_private(std::min(kStep, view_.bounds(transfer_.positions).size()));
    Bytes got = 0;
    SHOAL_TRY(storage_.read(bounds.first, image_.get(), bounds.size(), got));
    step.end = view_.position_at(bounds.first + got, step);
    view_.gather(step, to, image_.get(), bounds.first);
    moved = step.size();
    return {};
  }

  const Storage& storage_;
  Transfer& transfer_;
  const View& view_;
  Stream& stream_;
  Lock& lock_;
  PrivateBytes image_;
};

class Unlocker {
 public:
  explicit Unlocker(const Storage& storage) : storage_(storage) {}
  Unlocker(const Unlocker&) = delete;
  ~Unlocker() { storage_.unlock(); }

 private:
  const Storage& storage_;
};

}  // namespace

Error move_alone(const Storage& storage, Transfer& transfer, Lock& lock) {
  if (transfer.positions.size() == 0) return {};
  if (!transfer.atomic) return Mover(storage, transfer, lock).run();
  const Span bounds = transfer.view->bounds(transfer.positions);
  SHOAL_TRY(storage.lock(bounds.first, bounds.size(), transfer.direction == Direction::write));
  const Unlocker unlocker(storage);
  return Mover(storage, transfer, lock).run();
}

}  // namespace shoal::io
