#include "fortran/arguments.hpp"

#include <algorithm>
#include <numeric>

namespace shoal::bindings::fortran {

constinit Host host{};
constinit FromIntegers from_integers[kHandleKinds]{};

int* edge_weights(int* first) {
  if (kDialect.unweighted.is(first)) return static_cast<int*>(constant(kC.unweighted));
  return kDialect.weights_empty.is(first) ? static_cast<int*>(constant(kC.weights_empty)) : first;
}

void learn_handles() {
  for (int kind = 0; kind < kHandleKinds; ++kind) {
    FromIntegers& from = from_integers[kind];
    from.bias = host.tables.ranges[kind].first - host.tables.ranges[kind].first_integer;
    std::iota(from.small.begin(), from.small.end(), 0);
  }
  for (const PredefinedHandle& predefined : host.tables.predefined) {
    auto& small = from_integers[static_cast<int>(predefined.kind)].small;
    const auto number = static_cast<std::uint32_t>(predefined.integer);
    if (number < small.size() && small[number] == number)
      small[number] = predefined.value;  // the first name wins
  }
}

int to_fortran(HandleKind kind, Word handle) {
  const HandleRange& range = host.tables.ranges[static_cast<int>(kind)];
  if (range.first == range.first_integer) return static_cast<int>(handle);
  const Handle slot = static_cast<Handle>(handle) - range.first;
  if (slot < kMaxHandles) return static_cast<int>(slot + range.first_integer);
  return handle == to_c(kind, 0) ? 0 : host.to_int(kind, handle);  // every finished request becomes 0
}

Handles::Handles(HandleKind kind, Access access, int* integers, MPI_Count count)
    : kind_(kind), access_(access), integers_(integers), count_(count) {
  if (host.narrow_handles || !integers || count <= 0) return;
  converted_ = count <= std::ssize(few_) ? few_.data() : new Word[count];
  const Word null{host.tables.ranges[static_cast<int>(kind)].null};
  for (MPI_Count i = 0; i < count; ++i)
    converted_[i] = access == Access::out ? null : to_c(kind, integers[i]);
}

Handles::~Handles() {
  if (!converted_) return;
  if (access_ != Access::in)
    for (MPI_Count i = 0; i < count_; ++i) integers_[i] = to_fortran(kind_, converted_[i]);
  if (converted_ != few_.data()) delete[] converted_;
}

int blocks_sent(const void* sendbuf, int comm, bool neighbors) {
  return kDialect.in_place.is(sendbuf) ? 0 : host.peers(to_c(HandleKind::comm, comm), neighbors).destinations;
}

int blocks_received(int comm, bool neighbors) {
  return host.peers(to_c(HandleKind::comm, comm), neighbors).sources;
}

int count_at_root(const int* count, int root, int comm) {
  return host.peers(to_c(HandleKind::comm, comm), false).rank == root ? *count : 0;
}

IntegerAddresses::IntegerAddresses(Access access, int* integers, int count)
    : output_(access == Access::out ? integers : nullptr), addresses_(std::max(count, 0)) {
  if (!output_) std::copy_n(integers, addresses_.size(), addresses_.begin());
}

// An address loses its upper half, but the difference of two that are near each other stays right.
IntegerAddresses::~IntegerAddresses() {
  if (output_) *output_ = static_cast<int>(addresses_.front());
}

}  // namespace shoal::bindings::fortran
