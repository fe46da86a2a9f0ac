// Collectives, as bare loops and as steps. The size is that of a rank's larger buffer; where that is made
// of one block for each rank, a block holds at least one double.
#include "case.h"
#include "forms.h"
#include "support.h"

static void prepare_nothing(Run* run) { (void)run; }

static void prepare_whole(Run* run) { run->in_count = run->out_count = run->count; }

static void prepare_blocks(Run* run) {
  run->block = run->count < run->ranks ? 1 : run->count / run->ranks;
  run->in_count = run->out_count = (size_t)run->block * run->ranks;
}

static void barrier(Run* run) { COLLECTIVE(run, MPI_Barrier, MPI_Ibarrier, MPI_COMM_WORLD); }

static void prepare_bcast(Run* run) { *(run->rank == 0 ? &run->in_count : &run->out_count) = run->count; }

static void bcast(Run* run) {
  COLLECTIVE(run, MPI_Bcast, MPI_Ibcast, run->rank == 0 ? run->in : run->out, run->count, MPI_DOUBLE, 0,
             MPI_COMM_WORLD);
}

static bool check_bcast(const Run* run, const double* result) {
  return expect_ramp(run, result, 0, run->out_count, origin(run, 0), 1);
}

// Whether the result is the sum of the first `ranks` inputs from element `from` on.
static bool expect_sum(const Run* run, const double* result, int from, int ranks) {
  double first = 0;
  for (int rank = 0; rank < ranks; ++rank) first += origin(run, rank) + from;
  return expect_ramp(run, result, 0, run->out_count, first, ranks);
}

static bool check_sum(const Run* run, const double* result) { return expect_sum(run, result, 0, run->ranks); }

static void prepare_reduce(Run* run) {
  run->in_count = run->count;
  run->out_count = run->rank == 0 ? run->count : 0;
}

static void reduce(Run* run) {
  COLLECTIVE(run, MPI_Reduce, MPI_Ireduce, run->in, run->out, run->count, MPI_DOUBLE, MPI_SUM, 0,
             MPI_COMM_WORLD);
}

static void allreduce(Run* run) {
  COLLECTIVE(run, MPI_Allreduce, MPI_Iallreduce, run->in, run->out, run->count, MPI_DOUBLE, MPI_SUM,
             MPI_COMM_WORLD);
}

typedef int (*BlockSize)(const Run* run, int sender, int receiver);

static int even_block(const Run* run, int sender, int receiver) {
  (void)sender;
  (void)receiver;
  return run->block;
}

// None, two thirds, four thirds or twice the even block: the same traffic in all.
static int uneven_block(const Run* run, int sender, int receiver) {
  return (2 * run->block * ((sender + 2 * receiver + 1) % 4) + 2) / 3;
}

static void prepare_counts(Run* run, BlockSize block_size) {
  prepare_blocks(run);
  run->send_counts = allocate(4 * (size_t)run->ranks, sizeof(int));
  run->send_offsets = run->send_counts + run->ranks;
  run->receive_counts = run->send_offsets + run->ranks;
  run->receive_offsets = run->receive_counts + run->ranks;
  run->in_count = run->out_count = 0;
  for (int peer = 0; peer < run->ranks; ++peer) {
    run->send_offsets[peer] = (int)run->in_count;
    run->send_counts[peer] = block_size(run, run->rank, peer);
    run->in_count += run->send_counts[peer];
    run->receive_offsets[peer] = (int)run->out_count;
    run->receive_counts[peer] = block_size(run, peer, run->rank);
    run->out_count += run->receive_counts[peer];
  }
}

static bool expect_blocks(const Run* run, const double* result, BlockSize block_size) {
  for (int sender = 0; sender < run->ranks; ++sender) {
    double first = origin(run, sender);
    for (int before = 0; before < run->rank; ++before) first += block_size(run, sender, before);
    if (!expect_ramp(run, result, run->receive_offsets[sender], run->receive_counts[sender], first, 1)) {
      return false;
    }
  }
  return true;
}

static void prepare_even(Run* run) { prepare_counts(run, even_block); }
static void prepare_uneven(Run* run) { prepare_counts(run, uneven_block); }
static bool check_even(const Run* run, const double* result) {
  return expect_blocks(run, result, even_block);
}
static bool check_uneven(const Run* run, const double* result) {
  return expect_blocks(run, result, uneven_block);
}

static void prepare_reduce_scatter(Run* run) {
  prepare_even(run);
  run->out_count = run->block;
}

static void reduce_scatter(Run* run) {
  COLLECTIVE(run, MPI_Reduce_scatter, MPI_Ireduce_scatter, run->in, run->out, run->receive_counts, MPI_DOUBLE,
             MPI_SUM, MPI_COMM_WORLD);
}

static bool check_reduce_scatter(const Run* run, const double* result) {
  return expect_sum(run, result, run->rank * run->block, run->ranks);
}

static void prepare_allgather(Run* run) {
  prepare_blocks(run);
  run->in_count = run->block;
}

static void allgather(Run* run) {
  COLLECTIVE(run, MPI_Allgather, MPI_Iallgather, run->in, run->block, MPI_DOUBLE, run->out, run->block,
             MPI_DOUBLE, MPI_COMM_WORLD);
}

static bool check_allgather(const Run* run, const double* result) {
  for (int sender = 0; sender < run->ranks; ++sender) {
    if (!expect_ramp(run, result, (size_t)sender * run->block, run->block, origin(run, sender), 1))
      return false;
  }
  return true;
}

static void alltoall(Run* run) {
  COLLECTIVE(run, MPI_Alltoall, MPI_Ialltoall, run->in, run->block, MPI_DOUBLE, run->out, run->block,
             MPI_DOUBLE, MPI_COMM_WORLD);
}

static void alltoallv(Run* run) {
  COLLECTIVE(run, MPI_Alltoallv, MPI_Ialltoallv, run->in, run->send_counts, run->send_offsets, MPI_DOUBLE,
             run->out, run->receive_counts, run->receive_offsets, MPI_DOUBLE, MPI_COMM_WORLD);
}

// The ranks form a ring. Side 0 is the lower neighbour and the first half of each buffer.
static int neighbour(const Run* run, int side) {
  return (run->rank + (side == 0 ? run->ranks - 1 : 1)) % run->ranks;
}

static void prepare_halo(Run* run) {
  run->block = run->count < 2 ? 1 : run->count / 2;
  run->in_count = run->out_count = 2 * (size_t)run->block;
  run->requests = allocate(4, sizeof(MPI_Request));
}

static void halo(Run* run) {
  for (int side = 0; side < 2; ++side) {
    MPI_Irecv(run->out + side * run->block, run->block, MPI_DOUBLE, neighbour(run, side), 1 - side,
              MPI_COMM_WORLD, &run->requests[side]);
  }
  for (int side = 0; side < 2; ++side) {
    MPI_Isend(run->in + side * run->block, run->block, MPI_DOUBLE, neighbour(run, side), side, MPI_COMM_WORLD,
              &run->requests[2 + side]);
  }
  run->memory->start_computing(run->in, run->in_count);
  wait_for_requests(run, 4);
  run->memory->finish();
}

static bool check_halo(const Run* run, const double* result) {
  return expect_ramp(run, result, 0, run->block, origin(run, neighbour(run, 0)) + run->block, 1) &&
         expect_ramp(run, result, run->block, run->block, origin(run, neighbour(run, 1)), 1);
}

static void prepare_gather(Run* run) {
  prepare_allgather(run);
  if (run->rank != 0) run->out_count = 0;
}

static void gather(Run* run) {
  COLLECTIVE(run, MPI_Gather, MPI_Igather, run->in, run->block, MPI_DOUBLE, run->out, run->block, MPI_DOUBLE,
             0, MPI_COMM_WORLD);
}

static bool check_gather(const Run* run, const double* result) {
  return run->rank != 0 || check_allgather(run, result);
}

static void prepare_scatter(Run* run) {
  prepare_blocks(run);
  run->out_count = run->block;
  if (run->rank != 0) run->in_count = 0;
}

static void scatter(Run* run) {
  COLLECTIVE(run, MPI_Scatter, MPI_Iscatter, run->in, run->block, MPI_DOUBLE, run->out, run->block,
             MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static bool check_scatter(const Run* run, const double* result) {
  return expect_ramp(run, result, 0, run->block, origin(run, 0) + run->rank * run->block, 1);
}

static void scan(Run* run) {
  COLLECTIVE(run, MPI_Scan, MPI_Iscan, run->in, run->out, run->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void exscan(Run* run) {
  COLLECTIVE(run, MPI_Exscan, MPI_Iexscan, run->in, run->out, run->count, MPI_DOUBLE, MPI_SUM,
             MPI_COMM_WORLD);
}

static bool check_scan(const Run* run, const double* result) {
  return expect_sum(run, result, 0, run->rank + 1);
}

static bool check_exscan(const Run* run, const double* result) {
  return run->rank == 0 || expect_sum(run, result, 0, run->rank);
}

static void prepare_alltoallw(Run* run) {
  prepare_even(run);
  run->block_types = allocate(run->ranks, sizeof(MPI_Datatype));
  for (int peer = 0; peer < run->ranks; ++peer) {
    run->block_types[peer] = MPI_DOUBLE;
    run->send_offsets[peer] *= sizeof(double);
  }
}

static void alltoallw(Run* run) {
  COLLECTIVE(run, MPI_Alltoallw, MPI_Ialltoallw, run->in, run->send_counts, run->send_offsets,
             run->block_types, run->out, run->send_counts, run->send_offsets, run->block_types,
             MPI_COMM_WORLD);
}

static void neighbor_alltoall(Run* run) {
  if (!run->has_ring) MPI_Cart_create(MPI_COMM_WORLD, 1, &run->ranks, (int[]){1}, 0, &run->ring);
  run->has_ring = true;
  COLLECTIVE(run, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, run->in, run->block, MPI_DOUBLE, run->out,
             run->block, MPI_DOUBLE, run->ring);
}

static const Case kBareCases[] = {
    {"barrier", prepare_nothing, barrier, .unsized = true},
    {"bcast", prepare_bcast, bcast, check_bcast, .one_way = true},
    {"reduce", prepare_reduce, reduce, check_sum, .one_way = true},
    {"allreduce", prepare_whole, allreduce, check_sum},
    {"reduce-scatter", prepare_reduce_scatter, reduce_scatter, check_reduce_scatter},
    {"allgather", prepare_allgather, allgather, check_allgather},
    {"alltoall", prepare_even, alltoall, check_even},
    {"alltoallv", prepare_even, alltoallv, check_even},
    {"alltoallv-uneven", prepare_uneven, alltoallv, check_uneven},
    {NULL}};

static const Case kStepCases[] = {{"step-allreduce", prepare_whole, allreduce, check_sum, .step = true},
                                  {"step-alltoallv", prepare_even, alltoallv, check_even, .step = true},
                                  {"step-halo", prepare_halo, halo, check_halo, .step = true},
                                  {NULL}};

// Where both of a rank's neighbours are the same rank, some MPIs swap the two blocks.
static const Case kMoreCases[] = {
    {"gather", prepare_gather, gather, check_gather, .one_way = true},
    {"scatter", prepare_scatter, scatter, check_scatter, .one_way = true},
    {"scan", prepare_whole, scan, check_scan, .one_way = true},
    {"exscan", prepare_whole, exscan, check_exscan, .one_way = true},
    {"alltoallw", prepare_alltoallw, alltoallw, check_even},
    {"neighbor-alltoall", prepare_halo, neighbor_alltoall, check_halo, .ranks = "3,7"},
    {NULL}};

const Family kMoreCollectives = {.name = "more-collectives", .ranks = "2,7", .cases = kMoreCases};
const Family kCollectives = {.name = "collectives", .ranks = "2,8", .cases = kBareCases};
const Family kSteps = {.name = "steps", .ranks = "2,8", .cases = kStepCases};
