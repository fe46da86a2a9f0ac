#include "io/collective.hpp"

#include <algorithm>
#include <limits>

#include "comm/collectives.hpp"
#include "io/merge.hpp"

namespace shoal::io {
namespace {

constexpr Bytes kNowhere = std::numeric_limits<Bytes>::max();

// What each rank tells the others before each round. The offsets are those of pieces yet to be merged.
struct Note {
  Heading heading;
  Bytes next = kNowhere;  // the first
  Bytes reach = 0;        // the end of those within a window's length of the first
  Bytes end = 0;          // of them all
};
static_assert(sizeof(Note) == kNoteBytes);

// Nothing may be thrown out of the engine's loop, and the other ranks must learn of the failure.
template <class Work>
Error attempt(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return {ErrorClass::no_mem, "out of memory"};
  }
}

bool interleave(std::vector<Note> notes) {
  std::erase_if(notes, [](const Note& note) { return note.next == kNowhere; });
  std::sort(notes.begin(), notes.end(), [](const Note& a, const Note& b) { return a.next < b.next; });
  const auto overlap = [](const Note& a, const Note& b) { return b.next < a.end; };
  return std::adjacent_find(notes.begin(), notes.end(), overlap) != notes.end();
}

bool gains_from_merging(const File& file, const Transfer& transfer) {
  const View& view = *transfer.view;
  const Span positions = transfer.positions;
  return file.comm().size() > 1 && file.merges() && !transfer.atomic && positions.size() > 0 &&
         view.ascending() && view.typical_run() < kShortPiece &&
         view.bounds(positions).size() > positions.size();
}

// After each exchange of notes a rank does the second half of one round and the first half of the next.
// Rounds alternate between the two images, so one exchange a round keeps all the halves apart.
class Together final : public Request, public p2p::Activity {
 public:
  Together(File& file, Transfer transfer, Error refusal)
      : past(file.solo.interrupt()),
        file_(file),
        engine_(file.comm().engine),
        transfer_(std::move(transfer)),
        refusal_(std::move(refusal)),
        notes_(file.comm().size()) {
    owner = &file;
  }

  void start() override {
    restart();
    awaited_ = file_.last_collective;
    file_.last_collective = this;
    retain();
    engine_.activate(*this);
    advance();
  }

  void explain(diagnosis::Wait& wait) const override {
    if (held_up()) return awaited_->explain(wait);
    Request::explain(wait);
  }

  const Solo::Past past;
  bool needless = false;  // no rank had anything to merge, or regrets having written alone

 private:
  enum class Stage { queued, surveying, merging, settling, inquiring };

  bool held_up() const { return !running_ && awaited_ && !awaited_->complete; }

  // What holds it up is an activity too, and says what it needs.
  void explain(diagnosis::Stall& stall) override {
    if (!held_up()) Activity::explain(stall);
  }
  int awaited() const override { return shm::kNobody; }

  bool advance() override {
    // Other threads are let in during a step, and a conversion function may call MPI.
    if (running_ || held_up()) return false;
    running_ = true;
    bool over = step();
    while (!over && awaited_->complete) over = step();
    if (over && !error) error = attempt([&] { return conclude(); });
    running_ = false;
    if (over) finish();
    return true;
  }

  // Either sets something to be awaited, or returns true.
  bool step() {
    if (stage_ == Stage::queued) {
      stage_ = Stage::surveying;
      offer();
      return exchange();
    }
    if (stage_ == Stage::settling) return settle();
    if (stage_ == Stage::inquiring) {
      note(awaited_->error ? std::move(awaited_->error) : cause_.report());
      return true;
    }
    Result<int> failed =
        awaited_->error ? std::move(awaited_->error) : file_.first_failed(own_.heading, notes_);
    if (!failed.ok() || *failed >= 0) return give_up(failed);
    if (std::exchange(stage_, Stage::merging) == Stage::surveying) {
      needless = std::all_of(notes_.begin(), notes_.end(), [](const Note& note) {
        return note.next == kNowhere && !note.heading.regrets_solo;
      });
      merged_ = interleave(notes_);
      if (!merged_) offered_ = rest_ = {};
    }
    if (!window_ && !any_left()) return true;
    const std::optional<Window> previous = std::exchange(window_, std::nullopt);
    if (any_left()) {
      window_ = next_window();
      rest_.first = window_->own.end;
    }
    // Many file systems let one rank write at a time, so half of the ranks copy while the others write.
    const bool new_first = file_.comm().rank() % 2 == 1;
    if (window_ && new_first) note(attempt([&] { return first_half(*window_); }));
    if (previous) note(attempt([&] { return second_half(*previous); }));
    if (window_ && !new_first) note(attempt([&] { return first_half(*window_); }));
    if (rma::Courier* courier = file_.shared().courier())
      unsettled_ = courier->end_all(rma::Courier::Ending::remote);
    withdrawn_ = previous && !writes() ? previous->own.size() : 0;
    return settle();
  }

  // Ends a step, once the orders that it has sent are carried out.
  bool settle() {
    stage_ = unsettled_.empty() ? Stage::merging : Stage::settling;
    if (stage_ == Stage::settling) {
      awaited_ = std::move(unsettled_.back());
      unsettled_.pop_back();
      return false;
    }
    if (rma::Courier* courier = file_.shared().courier()) note(courier->take_failure());
    if (withdrawn_ > 0 && !error) note(attempt([&] { return transfer_.stream.deliver(withdrawn_); }));
    return exchange();
  }

  bool writes() const { return transfer_.direction == Direction::write; }

  Error first_half(const Window& window) {
    return writes() ? deposit(window, file_.shared(), transfer_) : read_stripe(window, file_.storage());
  }
  Error second_half(const Window& window) {
    return writes() ? write_stripe(window, file_.storage()) : withdraw(window, file_.shared(), transfer_);
  }

  void offer() {
    const View& view = *transfer_.view;
    Span positions = transfer_.positions;
    // A mover may be asked to merge though no rank of its node has any pieces.
    if (file_.shared().courier() && !file_.shared().provide_images())
      return note({ErrorClass::no_mem, "shared memory has run out"});
    if (!gains_from_merging(file_, transfer_)) return;
    if (!writes()) {
      Result<Bytes> size = file_.storage().size();
      if (!size.ok()) return;
      positions.end = view.position_at(*size, positions);
    }
    if (file_.shared().provide_images()) offered_ = rest_ = positions;
  }

  bool exchange() {
    own_ = {{writes() ? Purpose::write : Purpose::read, past.left, file_.solo.regretted,
             static_cast<bool>(error)}};
    if (rest_.size() > 0) {
      const View& view = *transfer_.view;
      const Span bounds = view.bounds(rest_);
      const Bytes last = view.position_at(bounds.first + file_.shared().window(), rest_) - 1;
      own_.next = bounds.first;
      own_.reach = view.offset_of(last) + 1;
      own_.end = bounds.end;
    }
    return await_call(file_.exchange_of(&own_, notes_.data()));
  }

  // All ranks do so in the same round.
  bool give_up(Result<int>& failed) {
    if (window_) clear_stripe(*window_);
    if (!failed.ok()) {
      note(failed.take_error());
      return true;
    }
    stage_ = Stage::inquiring;
    cause_ = Cause(error, file_.comm().rank());
    return await_call(file_.inquiry_of(*failed, cause_));
  }

  // The program may be in any call by now, whose record must not become that of this one.
  bool await_call(const coll::Call& call) {
    const diagnosis::Record record = engine_.witness.journal.latest();
    awaited_ = coll::start(file_.comm().team(), call);
    engine_.witness.journal.latest() = record;
    return false;
  }

  bool any_left() const {
    const auto has_pieces = [](const Note& note) { return note.next != kNowhere; };
    return merged_ && std::any_of(notes_.begin(), notes_.end(), has_pieces);
  }

  // Windows lie on the boundaries of stripes, and skip what no rank has pieces in.
  Window next_window() {
    const SharedState& shared = file_.shared();
    Span used{kNowhere, 0};
    for (const Note& note : notes_) used.first = std::min(used.first, note.next);
    const Bytes origin = used.first - used.first % SharedState::kStripe;
    const Bytes limit = origin + shared.window();
    for (const Note& note : notes_)
      if (note.next < limit) used.end = std::max(used.end, std::min(note.reach, limit));
    const std::vector<int>& movers = shared.movers();
    const Bytes stripe =
        origin + (std::find(movers.begin(), movers.end(), file_.comm().rank()) - movers.begin()) *
                     SharedState::kStripe;
    return {.image = shared.image(rounds_++ % 2, used.first - origin, used.end - origin),
            .origin = origin,
            .used = used,
            .own = {rest_.first, transfer_.view->position_at(limit, rest_)},
            .stripe = {std::max(stripe, used.first), std::min(stripe + SharedState::kStripe, used.end)}};
  }

  void note(Error failure) { rma::keep_first(error, std::move(failure)); }

  // Merged data counts as moved only once every rank has said that all went well.
  Error conclude() {
    transfer_.done = offered_.size();
    return offered_.size() > 0 ? Error() : move_alone(file_.storage(), transfer_, engine_.lock);
  }

  void finish() {
    status = transfer_.status();
    if (refusal_) error = std::move(refusal_);
    awaited_ = {};
    if (file_.last_collective.get() == this) file_.last_collective = {};
    hook.unlink();
    engine_.complete(*this);
    release();
  }

  File& file_;
  p2p::Engine& engine_;
  Transfer transfer_;
  Error refusal_;
  Ref<Request> awaited_;  // the file's collective before this one, and then each exchange or batch of orders
  Stage stage_ = Stage::queued;
  bool running_ = false;
  bool merged_ = false;
  Span offered_;  // the positions that this rank merges
  Span rest_;     // those that it has yet to bring to a round
  std::optional<Window> window_;
  std::vector<Ref<Request>> unsettled_;
  Bytes withdrawn_ = 0;  // in this step
  unsigned rounds_ = 0;
  Note own_;
  std::vector<Note> notes_;
  Cause cause_;
};

}  // namespace

Ref<Request> start_together(File& file, Transfer transfer, Error refusal) {
  Ref<Request> request = make_ref<Together>(file, std::move(transfer), std::move(refusal));
  request->start();
  return request;
}

Error run_together(File& file, Transfer transfer, Error refusal, Status& status) {
  p2p::Engine& engine = file.comm().engine;
  const bool writes = transfer.direction == Direction::write;
  if (writes && file.solo.take()) {
    file.solo.regretted |= gains_from_merging(file, transfer);
    Error error = refusal ? std::move(refusal) : move_alone(file.storage(), transfer, engine.lock);
    status = transfer.status();
    return error;
  }
  const auto together = make_ref<Together>(file, std::move(transfer), std::move(refusal));
  together->start();
  Error error = await(engine, *together, status);
  if (!writes || !together->needless || engine.strict()) return error;
  if (file.solo.must_compare_views(together->past)) {
    SHOAL_LET(apart, file.views_are_apart());
    file.solo.apart = apart;
  }
  file.solo.resume(together->past);
  return error;
}

}  // namespace shoal::io
