// An open file: MPI_File. It has a communicator of its own, on which all that its ranks agree on travels, so
// a collective call that fails on one rank fails on all. Reads and writes are in access.hpp.
#pragma once

#include <optional>

#include "base/cause.hpp"
#include "coll/call.hpp"
#include "comm/communicator.hpp"
#include "io/shared_state.hpp"
#include "io/solo.hpp"
#include "io/storage.hpp"
#include "io/view.hpp"

namespace shoal::io {

// The bits of an access mode, as in the standard ABI.
// clang-format off
enum Mode : int {
  kAppend = 1, kCreate = 2, kDeleteOnClose = 4, kExclusive = 8, kReadOnly = 16, kReadWrite = 32,
  kSequential = 64, kUniqueOpen = 128, kWriteOnly = 256,
};
// clang-format on

enum class Whence { set, current, end };

// Every collective step on a file is an exchange of notes of one size, which begin alike. Ranks that make
// different calls therefore find out.
enum class Purpose : std::uint8_t {
  open,
  close,
  resize,
  preallocate,
  view,
  atomicity,
  seek,
  order,
  read,
  write,
  sync
};
struct Heading {
  Purpose purpose = Purpose::open;
  std::uint8_t solos_left = 0;
  bool regrets_solo = false;
  bool failed = false;  // the first such rank then broadcasts its Cause
};
inline constexpr Bytes kNoteBytes = 32;

class File final : public Object {
 public:
  // `hints` may be null throughout.
  static Result<Ref<File>> open(Communicator& comm, std::string_view filename, int mode, const Info* hints,
                                ErrorHandler& handler);
  static Error remove(std::string_view filename);
  // The file is closed afterwards, even if this fails.
  Error close();

  int mode() const { return mode_; }
  Communicator& comm() const { return *comm_; }
  const Storage& storage() const { return storage_; }
  const SharedState& shared() const { return *shared_; }
  View& view() const { return *view_; }
  bool atomic() const { return atomic_; }
  bool merges() const { return merges_; }

  void set_info(const Info* hints);
  Ref<Info> info() const;
  Result<Bytes> extent_of(const Datatype& type) const;

  // Collective. Without a displacement the view begins at the shared pointer: MPI_DISPLACEMENT_CURRENT.
  Error set_view(std::optional<Bytes> displacement, Datatype& etype, Datatype& filetype,
                 std::string_view datarep, const Representations& representations);
  Error set_size(Bytes size);
  Error preallocate(Bytes size);
  Error set_atomicity(bool atomic);
  Error seek_shared(Count offset, Whence whence);
  // Moves the shared pointer past all ranks' etypes, and returns where this rank's begin.
  Result<Count> claim_in_order(Count etypes);

  Result<Bytes> size() const;
  Error sync();
  Error seek(Count offset, Whence whence);
  Result<Bytes> byte_offset(Count offset) const;
  Error check_random_access() const;
  Error check_idle() const;  // fails inside a split collective

  // The calls that give every rank all ranks' notes, and that rank's cause.
  coll::Call exchange_of(const void* own, void* all) const;
  coll::Call inquiry_of(int rank, Cause& cause) const;
  // The first rank that has failed, or -1. Fails itself, on all ranks, if they are in different calls.
  template <class Note>
  Result<int> first_failed(const Heading& own, const std::vector<Note>& notes) const {
    int failed = -1;
    for (int rank = 0; rank < std::ssize(notes); ++rank) {
      SHOAL_TRY(check_heading(own, notes[rank].heading, rank));
      if (failed < 0 && notes[rank].heading.failed) failed = rank;
    }
    return failed;
  }
  // Collective. True only if no byte is in two ranks' views.
  Result<bool> views_are_apart();

  Ref<ErrorHandler> error_handler;
  Count pointer = 0;             // the individual one, in etypes
  Ref<Request> last_collective;  // the last read or write of that kind, until it is complete
  Solo solo;
  struct Split {
    bool writes;
    Status status;
  };
  std::optional<Split> split;  // between the two calls of a split collective

 private:
  struct Vote {
    Heading heading;
    std::int64_t value = 0;
    Span lane;  // only in views_are_apart()
  };
  static_assert(sizeof(Vote) == kNoteBytes);

  // Each is a barrier, and fails on all ranks if any passes a failure.
  Result<std::vector<Vote>> poll(Purpose purpose, Error own, std::int64_t value, Span lane = {});
  Error agree(Purpose purpose, Error own, std::string_view argument = {}, std::int64_t value = 0);

  Error check_heading(const Heading& own, const Heading& other, int rank) const;
  Error establish();
  void await_collectives();
  Error check_new_size(Bytes size) const;
  Result<Count> target_of(Count current, Count offset, Whence whence) const;

  Ref<Communicator> comm_;
  std::string name_;
  mode_t permissions_ = 0;  // if it has to be created
  std::string doomed_;      // the absolute path, on the rank that deletes the file on closing
  int mode_ = 0;
  Storage storage_;
  std::optional<SharedState> shared_;
  Ref<View> view_;
  bool atomic_ = false;
  bool merges_ = true;
};

}  // namespace shoal::io
