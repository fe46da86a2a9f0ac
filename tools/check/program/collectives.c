// Collectives. The root moves on with every trial.
#include <stdlib.h>

#include "check.h"
#include "support.h"

enum { kBlocking, kNonblocking, kInPlace };

// Of the blocks numbered `to` on the first `ranks` ranks.
static uint64_t reduced(const Trial* t, int ranks, int to) {
  uint64_t result = 0;
  for (int from = 0; from < ranks; ++from) result = combined(t, result, factor(t, from, to));
  return result;
}

static void give_one(Trial* t, char* at) { give(t, at, t->bytes, factor(t, t->rank, 0)); }

static void give_each(Trial* t) {
  for (int to = 0; to < t->ranks; ++to) give(t, t->in + to * t->bytes, t->bytes, factor(t, t->rank, to));
}

static void want_each(Trial* t, int to) {
  for (int from = 0; from < t->ranks; ++from)
    want(t, t->out + from * t->bytes, t->bytes, factor(t, from, to));
}

static void bcast(Trial* t) {
  want(t, t->out, t->bytes, factor(t, t->root, 0));
  if (t->rank == t->root) give_one(t, t->out);
  MPI_Bcast(t->out, t->count, t->type, t->root, t->comm);
}

static void reduce(Trial* t) {
  give_one(t, t->in);
  if (t->rank == t->root) want(t, t->out, t->bytes, reduced(t, t->ranks, 0));
  MPI_Reduce(t->in, t->out, t->count, t->type, t->op, t->root, t->comm);
}

static void allreduce(Trial* t) {
  MPI_Request request = MPI_REQUEST_NULL;
  want(t, t->out, t->bytes, reduced(t, t->ranks, 0));
  give_one(t, t->form == kInPlace ? t->out : t->in);
  if (t->form == kNonblocking) {
    MPI_Iallreduce(t->in, t->out, t->count, t->type, t->op, t->comm, &request);
  } else {
    MPI_Allreduce(t->form == kInPlace ? MPI_IN_PLACE : t->in, t->out, t->count, t->type, t->op, t->comm);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void reduce_scatter(Trial* t) {
  give_each(t);
  want(t, t->out, t->bytes, reduced(t, t->ranks, t->rank));
  MPI_Reduce_scatter_block(t->in, t->out, t->count, t->type, t->op, t->comm);
}

static void scan(Trial* t) {
  give_one(t, t->in);
  want(t, t->out, t->bytes, reduced(t, t->rank + 1, 0));
  MPI_Scan(t->in, t->out, t->count, t->type, t->op, t->comm);
}

static void gather(Trial* t) {
  give_one(t, t->in);
  if (t->rank == t->root) want_each(t, 0);
  MPI_Gather(t->in, t->count, t->type, t->out, t->count, t->type, t->root, t->comm);
}

static void scatter(Trial* t) {
  if (t->rank == t->root) give_each(t);
  want(t, t->out, t->bytes, factor(t, t->root, t->rank));
  MPI_Scatter(t->in, t->count, t->type, t->out, t->count, t->type, t->root, t->comm);
}

static void allgather(Trial* t) {
  give_one(t, t->in);
  want_each(t, 0);
  MPI_Allgather(t->in, t->count, t->type, t->out, t->count, t->type, t->comm);
}

static void alltoall(Trial* t) {
  give_each(t);
  want_each(t, t->rank);
  MPI_Alltoall(t->in, t->count, t->type, t->out, t->count, t->type, t->comm);
}

// Blocks are whole, halved or empty, and each starts where a whole one would. In place, the two directions of
// a pair must be equally long, so they always are.
static void alltoallv(Trial* t) {
  MPI_Request request = MPI_REQUEST_NULL;
  int* counts = allocate(2 * t->ranks, sizeof(int));
  int* offsets = counts + t->ranks;
  for (int peer = 0; peer < t->ranks; ++peer) {
    const int halves = (t->rank + peer + 1) % 3;
    counts[peer] = t->count * halves / 2;
    offsets[peer] = peer * t->count;
    const size_t at = peer * t->bytes, bytes = (size_t)counts[peer] * (t->type == MPI_DOUBLE ? 8 : 1);
    want(t, t->out + at, bytes, factor(t, peer, t->rank));
    give(t, (t->form == kInPlace ? t->out : t->in) + at, bytes, factor(t, t->rank, peer));
  }
  if (t->form == kNonblocking) {
    MPI_Ialltoallv(t->in, counts, offsets, t->type, t->out, counts, offsets, t->type, t->comm, &request);
  } else {
    MPI_Alltoallv(t->form == kInPlace ? MPI_IN_PLACE : t->in, counts, offsets, t->type, t->out, counts,
                  offsets, t->type, t->comm);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(counts);
}

static void neighbor_alltoall(Trial* t) {
  const int weight = 1;
  MPI_Comm ring;
  MPI_Dist_graph_create_adjacent(t->comm, 1, &t->left, &weight, 1, &t->right, &weight, MPI_INFO_NULL, 0,
                                 &ring);
  pass_right(t, t->bytes);
  MPI_Neighbor_alltoall(t->in, t->count, t->type, t->out, t->count, t->type, ring);
  MPI_Comm_free(&ring);
}

const Check kCollectives[] = {{"bcast", bcast, 1, kLargeToo},
                              {"reduce", reduce, 1, kReduces},
                              {"allreduce", allreduce, 1, kReduces | kLargeToo, kBlocking},
                              {"iallreduce", allreduce, 1, kReduces, kNonblocking},
                              {"allreduce-in-place", allreduce, 1, kReduces, kInPlace},
                              {"reduce-scatter", reduce_scatter, kEachRank, kReduces},
                              {"scan", scan, 1, kReduces},
                              {"gather", gather, kEachRank, kLargeToo},
                              {"scatter", scatter, kEachRank, kLargeToo},
                              {"allgather", allgather, kEachRank, kLargeToo},
                              {"alltoall", alltoall, kEachRank},
                              {"alltoallv", alltoallv, kEachRank, kLargeToo, kBlocking},
                              {"ialltoallv", alltoallv, kEachRank, 0, kNonblocking},
                              {"alltoallv-in-place", alltoallv, kEachRank, 0, kInPlace},
                              {"neighbor-alltoall", neighbor_alltoall, 1},
                              {NULL}};
