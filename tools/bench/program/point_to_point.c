// Contiguous messages between two ranks.
#include "case.h"
#include "floor.h"
#include "support.h"

// Every message of a stream has buffers of its own, so the stream shortens where 64 would pass 128 MB.
enum { kStreamMessages = 64, kStreamDoubles = 16000000 };

static void prepare_pingpong(Run* run) {
  run->in_count = run->out_count = run->count;
  run->operations = 2;
}

__attribute__((weak)) void round_trip_in_fortran(int rank, int count, const double* in, double* out);

static void pingpong(Run* run) {
  if (round_trip_in_fortran) {
    round_trip_in_fortran(run->rank, run->count, run->in, run->out);
  } else {
    round_trip(run, run->count, MPI_DOUBLE);
  }
}

static void prepare_stream(Run* run) {
  const int fit = run->count < kStreamDoubles ? kStreamDoubles / run->count : 1;
  run->operations = fit < kStreamMessages ? fit : kStreamMessages;
  run->requests = allocate(run->operations, sizeof(MPI_Request));
  *(run->rank == 0 ? &run->in_count : &run->out_count) = (size_t)run->operations * run->count;
}

static void stream(Run* run) {
  for (int i = 0; i < run->operations; ++i) {
    const size_t at = (size_t)i * run->count;
    if (run->rank == 0) {
      MPI_Isend(run->in + at, run->count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &run->requests[i]);
    } else {
      MPI_Irecv(run->out + at, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &run->requests[i]);
    }
  }
  wait_for_requests(run, run->operations);
  signal_from(run, 1, 1);
}

static void prepare_sendrecv(Run* run) { run->in_count = run->out_count = run->count; }

static void sendrecv(Run* run) {
  const int partner = 1 - run->rank;
  MPI_Sendrecv(run->in, run->count, MPI_DOUBLE, partner, 0, run->out, run->count, MPI_DOUBLE, partner, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static const Case kCases[] = {{"pingpong", prepare_pingpong, pingpong, check_from_partner, floor_pingpong},
                              {"stream", prepare_stream, stream, check_from_partner, floor_stream},
                              {"sendrecv", prepare_sendrecv, sendrecv, check_from_partner, floor_sendrecv},
                              {NULL}};

const Family kPointToPoint = {.name = "point-to-point", .ranks = "2", .pair = true, .cases = kCases};
