// Splits by hardware, with ranks that have bound themselves to known CPUs.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <sched.h>

#include "check.h"

// Binds the even ranks to rank 0's first CPU and the odd ones to rank 1's last, and returns how many ranks
// share this one's. With a single CPU that is all of them.
static int bind_in_two_groups(void) {
  cpu_set_t mask;
  CHECK_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
  int ends[2] = {-1, -1};
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) ends[1] = cpu;
    if (ends[0] < 0) ends[0] = ends[1];
  }
  for (int i = 0; i < 2; ++i) MPI_Bcast(&ends[i], 1, MPI_INT, i, MPI_COMM_WORLD);
  CPU_ZERO(&mask);
  CPU_SET(ends[rank % 2], &mask);
  CHECK_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
  return ends[0] == ends[1] ? size : (size + 1 - rank % 2) / 2;
}

// 0 for no communicator.
static int size_of_split(int type, MPI_Info info) {
  MPI_Comm comm;
  MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &comm);
  if (comm == MPI_COMM_NULL) return 0;
  const int members = size_of(comm);
  MPI_Comm_free(&comm);
  return members;
}

#if MPI_VERSION >= 4
static int size_of_guided_split(const char* level) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_hw_resource_type", level);
  const int members = size_of_split(MPI_COMM_TYPE_HW_GUIDED, info);
  MPI_Info_free(&info);
  return members;
}
#endif

CASE_ON(a_split_by_hardware_follows_where_ranks_are_bound_now, 3) {
  const int sharing = bind_in_two_groups();
  CHECK_EQ(size_of_split(MPI_COMM_TYPE_SHARED, MPI_INFO_NULL), size);
#ifdef OPEN_MPI
  CHECK_EQ(size_of_split(OMPI_COMM_TYPE_HWTHREAD, MPI_INFO_NULL), sharing);
  CHECK_EQ(size_of_split(OMPI_COMM_TYPE_CLUSTER, MPI_INFO_NULL), size);
#endif
#if MPI_VERSION >= 4
  CHECK_EQ(size_of_guided_split("hwloc://PU"), sharing);
  CHECK_EQ(size_of_guided_split("machine"), size);
  CHECK_EQ(size_of_guided_split("abacus"), 0);
  CHECK_EQ(size_of_split(MPI_COMM_TYPE_HW_UNGUIDED, MPI_INFO_NULL), sharing == size ? 0 : sharing);
  CHECK_EQ(size_of_split(rank == 2 ? MPI_UNDEFINED : MPI_COMM_TYPE_HW_UNGUIDED, MPI_INFO_NULL),
           rank != 2 && sharing < size);
#endif
#if MPI_VERSION >= 5
  MPI_Info info;
  char value[8] = "";
  int found;
  MPI_Get_hw_resource_info(&info);
  MPI_Info_get(info, "hwloc://PU", sizeof value - 1, value, &found);
  CHECK_TEXT(value, "true");
  MPI_Info_free(&info);
#endif
}
