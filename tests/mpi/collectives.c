// The collectives that move data, in every form, in place and not, on intracommunicators and
// intercommunicators. Arguments that a rank must ignore are null.
#include "forms.h"

// One call's circumstances.
typedef struct {
  MPI_Comm comm;
  Form form;
  int count;
  bool in_place;
  int me, peers;  // this rank, and the size of the group that it talks to
  int root;       // the argument
  bool is_root;
  bool is_leaf;  // exchanges a block with the root
} Trial;

static void try_on(MPI_Comm comm, Trial trial, bool in_place, void (*attempt)(const Trial*)) {
  const int counts[] = {0, 1, 37, 40009};
  trial.comm = comm;
  trial.in_place = in_place;
  trial.me = rank_in(comm);
  FOR_EACH_FORM(form) {
    for (int i = 0; i < LENGTH(counts); ++i) {
      trial.form = form;
      trial.count = counts[i];
      note("form %d, count %d, root %d, in place %d, %d peers", form, trial.count, trial.root, in_place,
           trial.peers);
      attempt(&trial);
    }
  }
}

static void try_everywhere(void (*attempt)(const Trial*)) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  const int root = size / 2;
  try_on(MPI_COMM_WORLD, (Trial){.peers = size, .root = 0, .is_root = rank == 0, .is_leaf = true}, false,
         attempt);
  try_on(comm, (Trial){.peers = size, .root = root, .is_root = rank_in(comm) == root, .is_leaf = true}, true,
         attempt);
  MPI_Comm_free(&comm);
  if (size == 1) return;

  // The root is the last rank of the lower group.
  comm = intercomm_at(root);
  Trial trial = {.peers = root, .root = root - 1, .is_leaf = true};
  if (rank < root)
    trial = (Trial){.peers = size - root,
                    .root = rank == root - 1 ? MPI_ROOT : MPI_PROC_NULL,
                    .is_root = rank == root - 1};
  try_on(comm, trial, false, attempt);
  MPI_Comm_free(&comm);
}

// The size of the block between two ranks in a `v` form. It is the same both ways, and often zero.
static int uneven(const Trial* t, int a, int b) { return (a + b) % 3 == 1 ? 0 : t->count + a * b; }

static Layout uneven_layout(const Trial* t, int other) {
  int counts[kMaxRanks];
  for (int i = 0; i < t->peers; ++i) counts[i] = uneven(t, i, other);
  return layout_of(t->peers, counts);
}

static void check_even_blocks(const Trial* t, const int* in, int to) {
  for (int i = 0; i < t->peers; ++i) CHECK(holds(in + i * t->count, route(i, to), t->count));
  CHECK(untouched(in + t->peers * t->count, 1));
}

static void check_uneven_blocks(const Layout* layout, const int* in, int to) {
  for (int i = 0; i < layout->blocks; ++i) CHECK(block_holds(in, layout, i, route(i, to)));
}

// The three arguments for a rank's own block, and those for a side that it must ignore.
#define BLOCK_UNLESS(absent, in_place, buffer, count) \
  (in_place) ? MPI_IN_PLACE                           \
  : (absent) ? NULL                                   \
             : (buffer),                              \
      (absent) || (in_place) ? -1 : (count), (absent) || (in_place) ? MPI_DATATYPE_NULL : MPI_INT
#define AT_ROOT(t, argument, otherwise) ((t)->is_root ? (argument) : (otherwise))
#define ROOT_BLOCKS(t, buffer) \
  AT_ROOT(t, buffer, NULL), AT_ROOT(t, (t)->count, -1), AT_ROOT(t, MPI_INT, MPI_DATATYPE_NULL)
#define ROOT_LAYOUT(t, buffer, layout)                                              \
  AT_ROOT(t, buffer, NULL), AT_ROOT(t, in_form((t)->form, &(layout).counts), NULL), \
      AT_ROOT(t, in_form((t)->form, &(layout).displs), NULL), AT_ROOT(t, MPI_INT, MPI_DATATYPE_NULL)

static void bcast(const Trial* t) {
  int* data = t->is_root ? seeded_ints(3, t->count) : blank_ints(t->count);
  COLLECTIVE(t->form, Bcast, Ibcast, data, t->count, MPI_INT, t->root, t->comm);
  CHECK(t->is_root || t->is_leaf ? holds(data, 3, t->count) : untouched(data, t->count));
  CHECK(untouched(data + t->count, 1));
  free(data);
}
CASE(bcast_copies_the_roots_data) { try_everywhere(bcast); }

static void gather(const Trial* t) {
  const bool in_place = t->in_place && t->is_root;
  int *out = seeded_ints(route(t->me, 0), t->count), *in = blank_ints(t->peers * t->count);
  if (in_place) fill_ints(in + t->me * t->count, route(t->me, 0), t->count);
  COLLECTIVE(t->form, Gather, Igather, BLOCK_UNLESS(!t->is_leaf, in_place, out, t->count), ROOT_BLOCKS(t, in),
             t->root, t->comm);
  if (t->is_root) check_even_blocks(t, in, 0);
  free(out), free(in);
}
CASE(gather_collects_blocks_in_rank_order) { try_everywhere(gather); }

static void gatherv(const Trial* t) {
  const bool in_place = t->in_place && t->is_root;
  const Layout layout = uneven_layout(t, 2);
  const int count = uneven(t, t->me, 2);
  int *out = seeded_ints(route(t->me, 0), count), *in = blank_ints(layout.total);
  if (in_place) fill_block(in, &layout, t->me, route(t->me, 0));
  COLLECTIVE(t->form, Gatherv, Igatherv, BLOCK_UNLESS(!t->is_leaf, in_place, out, count),
             ROOT_LAYOUT(t, in, layout), t->root, t->comm);
  if (t->is_root) check_uneven_blocks(&layout, in, 0);
  free(out), free(in);
}
CASE(gatherv_puts_uneven_blocks_at_their_displacements) { try_everywhere(gatherv); }

static void scatter(const Trial* t) {
  const bool in_place = t->in_place && t->is_root;
  int *out = blank_ints(t->peers * t->count), *in = blank_ints(t->count);
  for (int i = 0; i < t->peers; ++i) fill_ints(out + i * t->count, i, t->count);
  COLLECTIVE(t->form, Scatter, Iscatter, ROOT_BLOCKS(t, out),
             BLOCK_UNLESS(!t->is_leaf, in_place, in, t->count), t->root, t->comm);
  if (t->is_leaf) CHECK(holds(in_place ? out + t->me * t->count : in, t->me, t->count));
  CHECK(untouched(in + t->count, 1));
  free(out), free(in);
}
CASE(scatter_hands_each_rank_its_block) { try_everywhere(scatter); }

static void scatterv(const Trial* t) {
  const bool in_place = t->in_place && t->is_root;
  const Layout layout = uneven_layout(t, 2);
  const int count = uneven(t, t->me, 2);
  int *out = blank_ints(layout.total), *in = blank_ints(count);
  for (int i = 0; i < t->peers; ++i) fill_block(out, &layout, i, i);
  COLLECTIVE(t->form, Scatterv, Iscatterv, ROOT_LAYOUT(t, out, layout),
             BLOCK_UNLESS(!t->is_leaf, in_place, in, count), t->root, t->comm);
  if (t->is_leaf) CHECK(in_place ? block_holds(out, &layout, t->me, t->me) : holds(in, t->me, count));
  CHECK(untouched(in + count, 1));
  free(out), free(in);
}
CASE(scatterv_takes_uneven_blocks_from_their_displacements) { try_everywhere(scatterv); }

static void allgather(const Trial* t) {
  int *out = seeded_ints(route(t->me, 0), t->count), *in = blank_ints(t->peers * t->count);
  if (t->in_place) fill_ints(in + t->me * t->count, route(t->me, 0), t->count);
  COLLECTIVE(t->form, Allgather, Iallgather, BLOCK_UNLESS(false, t->in_place, out, t->count), in, t->count,
             MPI_INT, t->comm);
  check_even_blocks(t, in, 0);
  free(out), free(in);
}
CASE(allgather_gives_every_block_to_every_rank) { try_everywhere(allgather); }

static void allgatherv(const Trial* t) {
  const Layout layout = uneven_layout(t, 2);
  const int count = uneven(t, t->me, 2);
  int *out = seeded_ints(route(t->me, 0), count), *in = blank_ints(layout.total);
  if (t->in_place) fill_block(in, &layout, t->me, route(t->me, 0));
  COLLECTIVE(t->form, Allgatherv, Iallgatherv, BLOCK_UNLESS(false, t->in_place, out, count), in,
             in_form(t->form, &layout.counts), in_form(t->form, &layout.displs), MPI_INT, t->comm);
  check_uneven_blocks(&layout, in, 0);
  free(out), free(in);
}
CASE(allgatherv_gives_uneven_blocks_to_every_rank) { try_everywhere(allgatherv); }

static void alltoall(const Trial* t) {
  int *out = blank_ints(t->peers * t->count), *in = blank_ints(t->peers * t->count);
  for (int i = 0; i < t->peers; ++i)
    fill_ints((t->in_place ? in : out) + i * t->count, route(t->me, i), t->count);
  COLLECTIVE(t->form, Alltoall, Ialltoall, BLOCK_UNLESS(false, t->in_place, out, t->count), in, t->count,
             MPI_INT, t->comm);
  check_even_blocks(t, in, t->me);
  free(out), free(in);
}
CASE(alltoall_transposes_blocks) { try_everywhere(alltoall); }

static void alltoall_uneven(const Trial* t, bool typed) {
  const Layout layout = uneven_layout(t, t->me);
  int *out = blank_ints(layout.total), *in = blank_ints(layout.total);
  for (int i = 0; i < t->peers; ++i) fill_block(t->in_place ? in : out, &layout, i, route(t->me, i));
  const void* counts = in_form(t->form, &layout.counts);
  const void* displs = in_form(t->form, typed ? &layout.byte_displs : &layout.displs);
  if (typed && t->in_place)
    COLLECTIVE(t->form, Alltoallw, Ialltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, counts, displs,
               layout.types, t->comm);
  else if (typed)
    COLLECTIVE(t->form, Alltoallw, Ialltoallw, out, counts, displs, layout.types, in, counts, displs,
               layout.types, t->comm);
  else if (t->in_place)
    COLLECTIVE(t->form, Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, counts,
               displs, MPI_INT, t->comm);
  else
    COLLECTIVE(t->form, Alltoallv, Ialltoallv, out, counts, displs, MPI_INT, in, counts, displs, MPI_INT,
               t->comm);
  check_uneven_blocks(&layout, in, t->me);
  free(out), free(in);
}
static void alltoallv(const Trial* t) { alltoall_uneven(t, false); }
static void alltoallw(const Trial* t) { alltoall_uneven(t, true); }
CASE(alltoallv_transposes_uneven_blocks_some_of_them_empty) { try_everywhere(alltoallv); }
CASE(alltoallw_transposes_blocks_at_byte_displacements) { try_everywhere(alltoallw); }

// Whether `in` holds, from element `first` on, the sum of the data of ranks 0 to `ranks` - 1.
static bool holds_sum(const int* in, int ranks, int first, int count) {
  for (int i = 0; i < count; ++i) {
    int sum = 0;
    for (int r = 0; r < ranks; ++r) sum += datum(r, first + i);
    if (in[i] != sum) return false;
  }
  return true;
}

// The buffers of a reduction whose input has `count` ints.
typedef struct {
  int *out, *in;
  const void* send;
} Operands;

static Operands operands(const Trial* t, bool in_place, int count) {
  int* out = seeded_ints(t->me, count);
  return (Operands){out, in_place ? seeded_ints(t->me, count) : blank_ints(count),
                    in_place ? MPI_IN_PLACE : out};
}

static void release(const Trial* t, Operands o, int count) {
  CHECK(holds(o.out, t->me, count) && untouched(o.in + count, 1));
  free(o.out), free(o.in);
}

static void reduce(const Trial* t) {
  const Operands o = operands(t, t->in_place && t->is_root, t->count);
  COLLECTIVE(t->form, Reduce, Ireduce, t->is_leaf ? o.send : NULL, AT_ROOT(t, o.in, NULL), t->count, MPI_INT,
             MPI_SUM, t->root, t->comm);
  if (t->is_root) CHECK(holds_sum(o.in, t->peers, 0, t->count));
  release(t, o, t->count);
}
CASE(reduce_sums_at_the_root) { try_everywhere(reduce); }

static void allreduce(const Trial* t) {
  const Operands o = operands(t, t->in_place, t->count);
  COLLECTIVE(t->form, Allreduce, Iallreduce, o.send, o.in, t->count, MPI_INT, MPI_SUM, t->comm);
  CHECK(holds_sum(o.in, t->peers, 0, t->count));
  release(t, o, t->count);
}
CASE(allreduce_sums_on_every_rank) { try_everywhere(allreduce); }

static bool is_inter(const Trial* t) {
  int inter;
  MPI_Comm_test_inter(t->comm, &inter);
  return inter;
}

static void scans(const Trial* t) {
  if (is_inter(t)) return;
  Operands o = operands(t, t->in_place, t->count);
  COLLECTIVE(t->form, Scan, Iscan, o.send, o.in, t->count, MPI_INT, MPI_SUM, t->comm);
  CHECK(holds_sum(o.in, t->me + 1, 0, t->count));
  release(t, o, t->count);
  o = operands(t, t->in_place, t->count);
  COLLECTIVE(t->form, Exscan, Iexscan, o.send, o.in, t->count, MPI_INT, MPI_SUM, t->comm);
  if (t->me > 0) CHECK(holds_sum(o.in, t->me, 0, t->count));
  release(t, o, t->count);
}
CASE(scans_sum_the_ranks_before) { try_everywhere(scans); }

static void reduce_scatters(const Trial* t) {
  // Both groups of an intercommunicator must reduce equally many elements.
  const int members = size_of(t->comm), block = is_inter(t) ? t->count * t->peers : t->count;
  const int total = block * members;
  Operands o = operands(t, t->in_place, total);
  COLLECTIVE(t->form, Reduce_scatter_block, Ireduce_scatter_block, o.send, o.in, block, MPI_INT, MPI_SUM,
             t->comm);
  CHECK(holds_sum(o.in, t->peers, t->me * block, block));
  release(t, o, total);

  // Each odd rank gives up its block to the rank before.
  Numbers counts;
  for (int i = 0; i < members; ++i) set_number(&counts, i, i % 2 ? 0 : i + 1 < members ? 2 * block : block);
  o = operands(t, t->in_place, total);
  COLLECTIVE(t->form, Reduce_scatter, Ireduce_scatter, o.send, o.in, in_form(t->form, &counts), MPI_INT,
             MPI_SUM, t->comm);
  CHECK(holds_sum(o.in, t->peers, t->me * block, counts.narrow[t->me]));
  release(t, o, total);
}
CASE(reduce_scatter_gives_each_rank_its_part_of_the_sum) { try_everywhere(reduce_scatters); }

CASE_ON(in_place_alltoall_swaps_long_strided_blocks, 2, 3) {
  // Around a multiple of any size of piece in which the blocks may be swapped.
  for (int count = (1 << 18) - 1; count <= (1 << 18) + 1; ++count) {
    for (int stride = 1; stride <= 2; ++stride) {
      MPI_Datatype type;
      MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &type);
      int* data = blank_ints(size * count * stride);
      for (int i = 0; i < size * count; ++i) data[i * stride] = datum(route(rank, i / count), i % count);
      MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, count, committed(type), MPI_COMM_WORLD);
      for (int i = 0; i < size * count; ++i)
        CHECK_EQ(data[i * stride], datum(route(i / count, rank), i % count));
      for (int i = 0; stride == 2 && i < size * count; ++i) CHECK_EQ(data[2 * i + 1], kUntouched);
      MPI_Type_free(&type);
      free(data);
    }
  }
}

CASE_ON(in_place_alltoall_of_unequal_blocks_fails_on_the_rank_with_less_room, 2) {
  const int longest = 1 << 20, shorter[] = {5, longest / 2, longest - 1};
  int* data = blank_ints(2 * longest);
  return_errors();
  for (int i = 0; i < LENGTH(shorter); ++i) {
    const int code = MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, rank == 0 ? shorter[i] : longest,
                                  MPI_INT, MPI_COMM_WORLD);
    CHECK_EQ(class_of(code), rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
  }
  free(data);
}
