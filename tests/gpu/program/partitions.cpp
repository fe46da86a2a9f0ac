// Partitioned communication round a ring.
#include "check.hpp"

// The same calls on host memory are the reference. Of the receiver's three elements, the sender's partitions
// first hold one each, and then end inside them.
CHECK(partitions_reach_a_scattered_buffer) {
  constexpr int kElement = 40'000;
  constexpr std::size_t kSize = 6 * kElement;
  MPI_Datatype spaced;
  MPI_Type_vector(kElement / 100, 100, 200, MPI_BYTE, &spaced);
  MPI_Type_commit(&spaced);
  for (const int partitions : {3, 4}) {
    Data results[2];
    for (const Memory memory : {Memory::host, Memory::device}) {
      const Array out(noise(kSize, job.rank, 1), memory);
      const Array in(noise(kSize, job.rank, 2), memory);
      MPI_Request requests[2];
      MPI_Psend_init(out.at(), partitions, 3 * kElement / partitions, MPI_BYTE, job.next, 0, MPI_COMM_WORLD,
                     MPI_INFO_NULL, &requests[0]);
      MPI_Precv_init(in.at(), 3, 1, spaced, job.previous, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
      MPI_Startall(2, requests);
      MPI_Pready_range(0, partitions - 1, requests[0]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      for (MPI_Request& request : requests) MPI_Request_free(&request);
      results[memory == Memory::device] = in.get();
    }
    EXPECT(results[0] != noise(kSize, job.rank, 2));
    expect_equal(results[1], results[0]);
  }
  MPI_Type_free(&spaced);
}
