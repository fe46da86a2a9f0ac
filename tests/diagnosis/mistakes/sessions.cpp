// Sessions and partitioned requests that are stuck, and ones that only look it.
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "mistakes.hpp"

namespace {

// Well over what a proof takes.
constexpr useconds_t kLong = 1'200'000;

// A session, and a communicator of ranks 0 and 1.
class Pair {
 public:
  Pair() {
    MPI_Group all;
    MPI_Group two;
    const int members[] = {0, 1};
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session_);
    MPI_Group_from_session_pset(session_, "mpi://WORLD", &all);
    MPI_Group_incl(all, 2, members, &two);
    MPI_Comm_create_from_group(two, "pair", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  }
  Pair(const Pair&) = delete;
  ~Pair() { MPI_Session_finalize(&session_); }

  MPI_Comm comm = MPI_COMM_NULL;

 private:
  MPI_Session session_ = MPI_SESSION_NULL;
};

}  // namespace

SCENARIO(both_receive_in_a_session) {
  const Pair pair;
  MPI_Recv(buffer(8), 1, MPI_INT, 1 - rank, 3, pair.comm, MPI_STATUS_IGNORE);
}

SCENARIO(a_partition_is_never_ready) {
  MPI_Request request;
  if (rank == 0) MPI_Psend_init(buffer(), 2, 1, MPI_INT, 1, 4, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 1) MPI_Precv_init(buffer(), 2, 1, MPI_INT, 0, 4, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  if (rank == 0) MPI_Pready(0, request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// A thread of rank 1 waits for a session that rank 0 opens only after MPI_Finalize, for which rank 2 is late.
SCENARIO(threads_wait_for_a_session_after_finalize) {
  const auto meet = [] { MPI_Barrier(Pair().comm); };
  std::thread early;
  if (rank == 1) early = std::thread(meet);
  if (rank == 2) usleep(kLong);
  MPI_Finalize();
  if (rank == 0) meet();
  if (rank == 1) early.join();
  std::exit(0);
}

// With two ranks on each of two hosts, ranks 1 and 3 have had no word with each other.
SCENARIO(a_send_to_a_stranger_that_has_ended) {
  MPI_Session session;
  MPI_Group all;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Finalize();
  if (rank == 1) {
    usleep(kLong);
    MPI_Ssend(buffer(8), 1, MPI_INT, 3, 0, comm);
  }
  MPI_Session_finalize(&session);
  std::exit(0);
}
