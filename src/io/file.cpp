#include "io/file.hpp"

#include <fcntl.h>

#include <bit>
#include <charconv>
#include <climits>
#include <cstdlib>

#include "coll/collectives.hpp"
#include "comm/constructors.hpp"
#include "comm/process.hpp"

namespace shoal::io {
namespace {

const char* verb_of(Purpose purpose) {
  constexpr std::array kVerbs{"open",
                              "close",
                              "resize",
                              "preallocate",
                              "set the view of",
                              "set the atomicity of",
                              "seek in",
                              "take its turn in",
                              "read",
                              "write",
                              "sync"};
  return kVerbs.at(static_cast<int>(purpose));
}

// Programs written for other MPIs may name the kind of file system before the path.
std::string path_of(std::string_view filename) {
  for (const std::string_view prefix : {"ufs:", "nfs:", "lustre:", "gpfs:"})
    if (filename.starts_with(prefix)) return std::string(filename.substr(prefix.size()));
  return std::string(filename);
}

// The program may change its directory while the file is open.
std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> directory{};
  if (path.starts_with('/') || !getcwd(directory.data(), directory.size())) return path;
  return text("{}/{}", directory.data(), path);
}

Error check_mode(int mode) {
  if (std::popcount(static_cast<unsigned>(mode & (kReadOnly | kReadWrite | kWriteOnly))) != 1)
    return fail(ErrorClass::amode,
                "amode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
  if ((mode & kReadOnly) && (mode & (kCreate | kExclusive)))
    return fail(ErrorClass::amode, "amode has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL");
  if ((mode & kReadWrite) && (mode & kSequential))
    return fail(ErrorClass::amode, "amode has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL");
  return {};
}

// A hint that cannot be understood is ignored, as the standard has it.
mode_t permissions_in(const Info* hints) {
  constexpr mode_t kDefault = 0666;
  const std::string* digits = hints ? hints->find("file_perm") : nullptr;
  if (!digits) return kDefault;
  mode_t permissions = 0;
  const char* end = digits->data() + digits->size();
  const auto [stop, failure] = std::from_chars(digits->data(), end, permissions, 8);
  return failure == std::errc() && stop == end && permissions <= 0777 ? permissions : kDefault;
}

}  // namespace

coll::Call File::exchange_of(const void* own, void* all) const {
  Datatype* byte = &comm_->process.builtins[Builtin::byte];
  return {coll::Kind::allgather, {own, kNoteBytes, byte}, {all, kNoteBytes, byte}};
}

coll::Call File::inquiry_of(int rank, Cause& cause) const {
  return {coll::Kind::bcast, {&cause, sizeof cause, &comm_->process.builtins[Builtin::byte]}, {}, rank};
}

Error File::check_heading(const Heading& own, const Heading& other, int rank) const {
  if (other.purpose != own.purpose)
    return fail(ErrorClass::not_same, "rank {} is to {} \"{}\", where this rank is to {} it", rank,
                verb_of(other.purpose), name_, verb_of(own.purpose));
  if (const int more = own.solos_left - other.solos_left; more != 0)
    return fail(ErrorClass::not_same,
                "the collective writes to \"{}\" do not match: rank {} has made {} {} than this rank", name_,
                rank, std::abs(more), more > 0 ? "more" : "fewer");
  return {};
}

void File::await_collectives() {
  // Its outcome is for the call that completes it.
  if (const Ref<Request> last = last_collective) comm_->engine.wait_for(*last);
}

Result<std::vector<File::Vote>> File::poll(Purpose purpose, Error own, std::int64_t value, Span lane) {
  await_collectives();
  const Vote vote{{purpose, solo.interrupt().left, solo.regretted, static_cast<bool>(own)}, value, lane};
  std::vector<Vote> votes(comm_->size());
  SHOAL_TRY(coll::run(comm_->team(), exchange_of(&vote, votes.data())));
  SHOAL_LET(failed, first_failed(vote.heading, votes));
  if (failed < 0) return votes;
  Cause cause(own, comm_->rank());
  SHOAL_TRY(coll::run(comm_->team(), inquiry_of(failed, cause)));
  return own ? std::move(own) : cause.report();
}

Error File::agree(Purpose purpose, Error own, std::string_view argument, std::int64_t value) {
  SHOAL_LET(votes, poll(purpose, std::move(own), value));
  for (int rank = 0; rank < std::ssize(votes); ++rank)
    if (votes[rank].value != value)
      return fail(ErrorClass::not_same, "{} is {} on rank {}, and {} on this rank", argument,
                  votes[rank].value, rank, value);
  return {};
}

Result<bool> File::views_are_apart() {
  SHOAL_LET(votes, poll(Purpose::write, {}, view_->period(), view_->empty() ? Span() : view_->lane()));
  std::vector<Span> lanes;  // from the start of a period
  Bytes period = 0;
  for (const Vote& vote : votes) {
    if (vote.lane.size() == 0) continue;
    if (vote.value == 0 || (period != 0 && vote.value != period)) return false;
    period = vote.value;
    lanes.push_back({vote.lane.first % period, vote.lane.first % period + vote.lane.size()});
  }
  if (lanes.size() < 2) return true;
  std::sort(lanes.begin(), lanes.end(), [](Span a, Span b) { return a.first < b.first; });
  const auto overlap = [](Span a, Span b) { return b.first < a.end; };
  return std::adjacent_find(lanes.begin(), lanes.end(), overlap) == lanes.end() &&
         lanes.back().end - period <= lanes.front().first;
}

Result<Ref<File>> File::open(Communicator& comm, std::string_view filename, int mode, const Info* hints,
                             ErrorHandler& handler) {
  if (comm.inter()) return fail(ErrorClass::comm, "comm is an intercommunicator");
  SHOAL_LET(own, comm_split(comm, 0, 0));
  Datatype& byte = comm.process.builtins[Builtin::byte];
  SHOAL_LET(view, View::make(0, byte, byte, "native", nullptr));
  auto file = make_ref<File>();
  own->name = text("file {}", filename);
  file->comm_ = own;
  file->name_ = filename;
  file->mode_ = mode;
  file->permissions_ = permissions_in(hints);
  file->view_ = view;
  file->error_handler = &handler;
  file->set_info(hints);
  SHOAL_TRY(file->establish());
  return file;
}

// Rank 0 opens first, so that the file is created once and MPI_MODE_EXCL means what it should.
Error File::establish() {
  SHOAL_LET(votes, poll(Purpose::open, check_mode(mode_), mode_));
  for (int rank = 0; rank < std::ssize(votes); ++rank)
    if (votes[rank].value != mode_)
      return fail(ErrorClass::not_same, "rank {} gave another amode than this rank", rank);

  const std::string path = path_of(name_);
  const auto open_with = [&](int flags) -> Error {
    flags |= mode_ & kReadOnly ? O_RDONLY : mode_ & kWriteOnly ? O_WRONLY : O_RDWR;
    SHOAL_LET(storage, Storage::open(path, flags, permissions_));
    storage_ = std::move(storage);
    return {};
  };
  const bool first = comm_->rank() == 0;
  Error error =
      first ? open_with(mode_ & kCreate ? O_CREAT | (mode_ & kExclusive ? O_EXCL : 0) : 0) : Error();
  shm::Node& node = comm_->engine.node;
  const int keeper = SharedState::keeper_in(*comm_);
  shm::Offset page = 0;
  if (comm_->rank() == keeper && (page = SharedState::make_page(node)) == 0)
    error = fail(ErrorClass::no_mem, "shared memory has run out");
  Result<std::vector<Vote>> pages = poll(Purpose::open, std::move(error), page);
  if (!pages.ok()) {
    if (page != 0) SharedState::free_page(node, page);
    return pages.take_error();
  }

  shared_.emplace(*comm_, (*pages)[keeper].value);
  const auto join = [&]() -> Error {
    SHOAL_TRY(shared_->connect());
    if (!first) return open_with(0);
    SHOAL_LET(start, mode_ & kAppend ? storage_.size() : Bytes{0});
    return shared_->use_pointer(OpKind::replace, pointer = start).take_error();
  };
  error = join();
  Result<std::vector<Vote>> starts = poll(Purpose::open, std::move(error), pointer);
  if (!starts.ok()) {
    shared_->close();
    return starts.take_error();
  }
  pointer = starts->front().value;
  if (first && (mode_ & kDeleteOnClose)) doomed_ = absolute(path);
  return {};
}

Error File::remove(std::string_view filename) { return Storage::remove(path_of(filename)); }

Error File::close() {
  await_collectives();
  Error error = agree(Purpose::close, storage_.close());
  // A rank that is in some other call on the file still uses the page.
  if (error.kind() == ErrorClass::not_same) return error;
  shared_->close();
  if (mode_ & kDeleteOnClose) {
    Error removal = agree(Purpose::close, doomed_.empty() ? Error() : Storage::remove(doomed_));
    if (!error) error = std::move(removal);
  }
  return error;
}

void File::set_info(const Info* hints) {
  const std::string* value = hints ? hints->find("collective_buffering") : nullptr;
  if (value && (*value == "true" || *value == "false")) merges_ = *value == "true";
}

Ref<Info> File::info() const {
  auto hints = make_ref<Info>();
  hints->set("collective_buffering", merges_ ? "true" : "false");
  hints->set("cb_block_size", text("{}", SharedState::kStripe));
  hints->set("cb_nodes", text("{}", shared_->movers().size()));
  hints->set("file_perm", text("{:04o}", permissions_));
  hints->set("filename", name_);
  hints->set("mpi_memory_alloc_kinds", kMemoryKinds);
  return hints;
}

// The standard counts this as a read that overlaps every access.
Result<Bytes> File::size() const {
  if (!atomic_) return storage_.size();
  SHOAL_TRY(storage_.lock(0, INT64_MAX, (mode_ & kWriteOnly) != 0));  // a shared lock needs read access
  Result<Bytes> bytes = storage_.size();
  storage_.unlock();
  return bytes;
}

Result<Bytes> File::extent_of(const Datatype& type) const {
  if (!view_->representation) return type.extent();
  SHOAL_LET(stored, view_->representation->stored_form(type));
  return stored->extent();
}

Error File::check_idle() const {
  return split ? fail(ErrorClass::io, "a split collective on \"{}\" has not been ended", name_) : Error();
}

Error File::check_random_access() const {
  if (!(mode_ & kSequential)) return {};
  return fail(ErrorClass::unsupported_operation, "\"{}\" was opened with MPI_MODE_SEQUENTIAL", name_);
}

Error File::set_view(std::optional<Bytes> displacement, Datatype& etype, Datatype& filetype,
                     std::string_view datarep, const Representations& representations) {
  // After this no rank is still using the shared pointer.
  SHOAL_TRY(agree(Purpose::view, check_idle()));
  Ref<View> next;
  Count position = 0;  // the shared pointer's
  const auto make = [&]() -> Error {
    if (!displacement && !(mode_ & kSequential))
      return fail(ErrorClass::arg, "disp is MPI_DISPLACEMENT_CURRENT, which needs MPI_MODE_SEQUENTIAL");
    if (!displacement || comm_->rank() == 0) {
      SHOAL_LET(current, shared_->use_pointer(OpKind::no_op));
      position = current;
    }
    SHOAL_LET(start, displacement ? *displacement : byte_offset(position));
    SHOAL_LET(representation, representations.find(datarep));
    SHOAL_LET(view, View::make(start, etype, filetype, std::string(datarep), representation));
    next = view;
    return {};
  };
  Error error = make();
  SHOAL_LET(positions, poll(Purpose::view, std::move(error), position));
  view_ = next;
  solo = {};
  pointer = 0;
  if (positions.front().value == 0) return {};
  return agree(Purpose::view,
               comm_->rank() == 0 ? shared_->use_pointer(OpKind::replace).take_error() : Error());
}

Error File::check_new_size(Bytes size) const {
  if (size < 0) return fail(ErrorClass::arg, "size = {} is negative", size);
  if (mode_ & kReadOnly) return fail(ErrorClass::read_only, "\"{}\" was opened with MPI_MODE_RDONLY", name_);
  return check_random_access();
}

Error File::set_size(Bytes size) {
  SHOAL_TRY(agree(Purpose::resize, check_new_size(size), "size", size));
  return agree(Purpose::resize, comm_->rank() == 0 ? storage_.resize(size) : Error());
}

Error File::preallocate(Bytes size) {
  SHOAL_TRY(agree(Purpose::preallocate, check_new_size(size), "size", size));
  return agree(Purpose::preallocate, comm_->rank() == 0 ? storage_.reserve(size) : Error());
}

Error File::set_atomicity(bool atomic) {
  SHOAL_TRY(agree(Purpose::atomicity, {}, "flag", atomic));
  atomic_ = atomic;
  return {};
}

// Whichever rank wrote this rank's data, the write has returned. But only that rank's node can flush it.
Error File::sync() {
  await_collectives();
  const auto flush = [&] {
    const Lock::Opening opening(comm_->engine.lock);
    return storage_.sync();
  };
  return shared_->courier() ? agree(Purpose::sync, flush()) : flush();
}

Result<Count> File::target_of(Count current, Count offset, Whence whence) const {
  SHOAL_TRY(check_random_access());
  Count origin = whence == Whence::current ? current : 0;
  if (whence == Whence::end) {
    SHOAL_LET(size, storage_.size());
    origin = view_->etypes_below(size);
  }
  Count target = 0;
  if (__builtin_add_overflow(origin, offset, &target) || target < 0 || !view_->locate(target, 0).ok())
    return fail(ErrorClass::arg, "offset = {} from position {} leads outside the view", offset, origin);
  return target;
}

Error File::seek(Count offset, Whence whence) {
  SHOAL_LET(target, target_of(pointer, offset, whence));
  pointer = target;
  return {};
}

Error File::seek_shared(Count offset, Whence whence) {
  SHOAL_TRY(agree(Purpose::seek, {}, "offset", offset));
  const auto move = [&]() -> Error {
    SHOAL_LET(current, shared_->use_pointer(OpKind::no_op));
    SHOAL_LET(target, target_of(current, offset, whence));
    return shared_->use_pointer(OpKind::replace, target).take_error();
  };
  return agree(Purpose::seek, comm_->rank() == 0 ? move() : Error());
}

Result<Count> File::claim_in_order(Count etypes) {
  SHOAL_LET(votes, poll(Purpose::order, {}, etypes));
  Count before = 0;
  Count total = 0;
  for (int rank = 0; rank < std::ssize(votes); ++rank) {
    if (rank == comm_->rank()) before = total;
    total += votes[rank].value;
  }
  const Count start =
      comm_->rank() == 0 ? *shared_->use_pointer(OpKind::sum, total) : 0;  // cannot fail there
  SHOAL_LET(starts, poll(Purpose::order, {}, start));
  return starts.front().value + before;
}

Result<Bytes> File::byte_offset(Count offset) const {
  SHOAL_LET(positions, view_->locate(offset, 1));
  return view_->offset_of(positions.first);
}

}  // namespace shoal::io
