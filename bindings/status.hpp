// The program's MPI_Status, in its ABI's layout. The private part holds twice the message's length in bytes,
// plus one if the operation was cancelled.
#pragma once

#include "abi.hpp"
#include "p2p/request.hpp"

namespace shoal::bindings {

inline int native_rank(int rank) {
  if (rank >= 0) [[likely]]
    return rank;
  return rank == kProcNull ? kNative.proc_null : rank == kAnySource ? kNative.any_source : rank;
}

class StatusView {
 public:
  enum Field { source, tag, error };

  explicit StatusView(void* status) : status_(status) {}

  int get(Field field) const { return load<int>(status_, offset_of(field)); }
  void set(Field field, int value) const { store(status_, offset_of(field), value); }

  Bytes bytes() const { return static_cast<Bytes>(word() >> 1); }
  bool cancelled() const { return word() & 1; }
  void set_private(Bytes bytes, bool cancelled) const {
    store(status_, kAbi.status_private, static_cast<std::uint64_t>(bytes) << 1 | cancelled);
  }

  void* data() const { return status_; }

 private:
  static std::ptrdiff_t offset_of(Field field) {
    return kAbi.status_fields + field * std::ptrdiff_t{sizeof(int)};
  }
  std::uint64_t word() const { return load<std::uint64_t>(status_, kAbi.status_private); }

  void* status_;
};

// One status or an array of them for a call to fill, unless the program has said to ignore them.
class Statuses {
 public:
  explicit Statuses(void* first) : first_(static_cast<std::byte*>(first)) {}

  // Every ABI's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE is 0 or 1.
  bool ignored() const { return reinterpret_cast<std::uintptr_t>(first_) <= 1; }

  // Leaves MPI_ERROR alone, as the standard asks of all but a failed multiple completion.
  void report(const Status& status, int i = 0) const {
    if (ignored()) return;
    const StatusView view = at(i);
    view.set(StatusView::source, native_rank(status.source));
    view.set(StatusView::tag, status.tag >= 0 ? status.tag : kNative.any_tag);
    view.set_private(status.bytes, status.cancelled);
  }

  void report_empty(int i = 0) const {
    report({}, i);
    report_error(0, i);
  }

  void report_error(int code, int i) const {
    if (!ignored()) at(i).set(StatusView::error, code);
  }

  StatusView at(int i) const { return StatusView(first_ + i * kAbi.status_size); }

 private:
  std::byte* first_;
};

}  // namespace shoal::bindings
