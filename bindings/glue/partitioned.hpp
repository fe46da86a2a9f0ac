// Partitioned sends and receives.
#pragma once

#include "comm/partitioned.hpp"
#include "completion.hpp"

namespace shoal::bindings::glue {

inline Result<Partitions> to_partitions(Form form, const void* address, int number, Count count,
                                        Datatype& type, int rank, int tag) {
  // Only the standard ABI's plain form has an int here, above which the register is undefined.
  if (form == Form::plain && kNative.abi_version != kAbsent) count = static_cast<int>(count);
  SHOAL_TRY(not_negative(ErrorClass::count, "count", count));
  Count total = 0;
  if (__builtin_mul_overflow(count, number, &total))
    return fail(ErrorClass::count, "partitions = {} of count = {} elements overflow 64 bits", number, count);
  if (rank != kProcNull) SHOAL_TRY(check_data("buf partitions*count datatype", address, total, type));
  return Partitions{address, number, rank == kProcNull || number == 0 ? 0 : count, &type, rank, tag};
}

inline Error psend_init(Form form, const void* address, int number, Count count, Datatype& type, int dest,
                        int tag, Communicator& comm, Info* /*info*/, Ref<Request>& request) {
  SHOAL_TRY(comm.check_established());
  SHOAL_LET(partitions, to_partitions(form, address, number, count, type, dest, tag));
  return assign(request, shoal::psend_init(comm, partitions));
}

inline Error precv_init(Form form, void* address, int number, Count count, Datatype& type, int source,
                        int tag, Communicator& comm, Info* /*info*/, Ref<Request>& request) {
  SHOAL_TRY(comm.check_established());
  if (source == kAnySource)
    return fail(ErrorClass::rank, "source is MPI_ANY_SOURCE, which a partitioned receive cannot have");
  SHOAL_LET(partitions, to_partitions(form, address, number, count, type, source, tag));
  return assign(request, shoal::precv_init(comm, partitions));
}

inline Error pready(int partition, Requests requests) {
  Request* request = requests[0];
  if (!request) return requests.invalid(0);
  return blame(request->owner.get(), shoal::pready(*request, partition));
}

inline Error pready_range(int low, int high, Requests requests) {
  for (Count partition = low; partition <= high; ++partition)
    SHOAL_TRY(pready(static_cast<int>(partition), requests));
  return {};
}

inline Error pready_list(int /*length*/, Ints partitions, Requests requests) {
  for (const int partition : partitions) SHOAL_TRY(pready(partition, requests));
  return {};
}

inline Error parrived(Requests requests, int partition, int& flag) {
  Request* request = requests[0];
  if (!request) return requests.is_null(0) ? assign(flag, true) : requests.invalid(0);
  return blame(request->owner.get(), assign(flag, shoal::parrived(*request, partition)));
}

}  // namespace shoal::bindings::glue
