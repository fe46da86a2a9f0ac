// From the arguments of a Fortran call to those of the C call. A generated procedure is one expression, in
// which each class below is a temporary: get() goes to C, and the destructor stores what C wrote.
//
// Integers, statuses and gfortran's logicals have the bytes that C expects, and pass as they are.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "fortran/host.hpp"

namespace shoal::bindings::fortran {

using MPI_Aint = std::int64_t;
using MPI_Offset = std::int64_t;
using MPI_Count = std::int64_t;

[[gnu::visibility("hidden")]] extern Host host;
inline constexpr const Constants& kC = host.tables.constants;

// A Fortran constant that is recognised by its address. MPICH's mpi_f08 has objects of its own.
struct Sentinel {
  const void* mpif;
  const void* f08 = mpif;

  bool is(const void* address) const { return address == mpif || address == f08; }
};

// What differs between the ABIs on the Fortran side alone.
struct Dialect {
  Sentinel bottom, in_place, buffer_automatic, status_ignore, statuses_ignore, errcodes_ignore, unweighted,
      weights_empty, argv_null, argvs_null;
  int keyval_offset;  // of the predefined keyvals from their values in C
  struct {
    bool mpif = false, f08 = false;
  } wide_partitions{};  // whether the count of MPI_Psend_init and MPI_Precv_init is of MPI_COUNT_KIND
};
[[gnu::visibility("hidden")]] extern const Dialect kDialect;

inline void* constant(std::intptr_t value) { return std::bit_cast<void*>(value); }

inline void* choice(void* address) {
  if (!kDialect.in_place.is(address) && !kDialect.bottom.is(address)) [[likely]]
    return address;
  return kDialect.in_place.is(address) ? constant(kC.in_place) : nullptr;
}
inline void* attachment(void* address) {
  return kDialect.buffer_automatic.is(address) ? constant(kC.buffer_automatic) : address;
}
inline void* statuses(int* first) {
  const bool ignored = kDialect.status_ignore.is(first) || kDialect.statuses_ignore.is(first);
  return ignored ? constant(kC.status_ignore) : first;
}
inline int* error_codes(int* first) { return kDialect.errcodes_ignore.is(first) ? nullptr : first; }
int* edge_weights(int* first);
inline MPI_Count partition_size(const int* count, bool wide) {
  return wide ? load<MPI_Count>(count, 0) : *count;
}

// Only mpi_f08 lets a program leave `ierror` out.
inline void finish(int* ierror, int code) {
  if (ierror) *ierror = code;
}
inline void finish(int* ierror, int code, const void* site) {
  finish(ierror, code);
  host.note_caller(site);
}

// A handle is its integer plus a bias, except that Open MPI's predefined handles have small integers.
struct FromIntegers {
  Handle bias;
  std::array<Handle, 128> small;
};
[[gnu::visibility("hidden")]] extern FromIntegers from_integers[kHandleKinds];
void learn_handles();  // once `host` is set

inline Word to_c(HandleKind kind, int integer) {
  const FromIntegers& from = from_integers[static_cast<int>(kind)];
  const auto number = static_cast<std::uint32_t>(integer);
  if (number >= from.small.size()) [[likely]]
    return Word{number + from.bias};
  return Word{from.small[number]};
}

int to_fortran(HandleKind kind, Word handle);

enum class Access { in, out, inout };

// An output that a failed call leaves alone becomes the null handle.
template <HandleKind kind, Access access>
class OneHandle {
 public:
  explicit OneHandle(int* integer) : integer_(integer), before_(initial()), handle_(before_) {}
  OneHandle(const OneHandle&) = delete;
  ~OneHandle() {
    if (access == Access::out || handle_ != before_) *integer_ = to_fortran(kind, handle_);
  }

  void* get() { return &handle_; }

 private:
  Word initial() const {
    return access == Access::out ? Word{host.tables.ranges[static_cast<int>(kind)].null}
                                 : to_c(kind, *integer_);
  }

  int* integer_;
  Word before_;
  Word handle_;
};

class Handles {
 public:
  Handles(HandleKind kind, Access access, int* integers, MPI_Count count);
  Handles(const Handles&) = delete;
  ~Handles();

  void* get() const { return converted_ ? static_cast<void*>(converted_) : integers_; }

 private:
  HandleKind kind_;
  Access access_;
  int* integers_;
  MPI_Count count_;
  Word* converted_ = nullptr;  // MPICH's handles are the integers themselves
  std::array<Word, 64> few_;
};

// The address that a call of mpi_f08 returns for a buffer that it has detached.
class Detached {
 public:
  explicit Detached(void* place) : place_(place) {}
  Detached(const Detached&) = delete;
  ~Detached() {
    store(place_, 0, address_ == constant(kC.buffer_automatic) ? kDialect.buffer_automatic.f08 : address_);
  }

  void* get() { return &address_; }

 private:
  void* place_;
  const void* address_ = nullptr;
};

// The lengths of the arrays of datatypes that MPI_Alltoallw and its relatives read.
int blocks_sent(const void* sendbuf, int comm, bool neighbors);
int blocks_received(int comm, bool neighbors);
// The length of an array that only the root reads.
int count_at_root(const int* count, int root, int comm);

// Positions in an array of requests, which Fortran counts from 1: one, or as many as the call says it found.
class Indices {
 public:
  explicit Indices(int* first, int* found = nullptr) : first_(first), found_(found) {
    *(found ? found : first) = kC.undefined;
  }
  Indices(const Indices&) = delete;
  ~Indices() {
    for (int i = 0; i < (found_ ? *found_ : *first_ >= 0); ++i) ++first_[i];
  }

  int* get() const { return first_; }

 private:
  int* first_;
  int* found_;
};

// The calls that MPI 3.0 removed have plain integers where C has addresses.
class IntegerAddresses {
 public:
  IntegerAddresses(Access access, int* integers, int count);
  IntegerAddresses(const IntegerAddresses&) = delete;
  ~IntegerAddresses();

  MPI_Aint* get() { return addresses_.data(); }

 private:
  int* output_;
  std::vector<MPI_Aint> addresses_;
};

}  // namespace shoal::bindings::fortran
