// Round trips between two ranks by the less common calls, and with less convenient buffers.
#include <stdlib.h>

#include "case.h"
#include "support.h"

static void prepare(Run* run) {
  run->in_count = run->out_count = run->count;
  run->operations = 2;
}

static void send_plainly(Run* run) {
  MPI_Send(run->in, run->count, MPI_DOUBLE, 1 - run->rank, 0, MPI_COMM_WORLD);
}

static void receive_plainly(Run* run) {
  MPI_Recv(run->out, run->count, MPI_DOUBLE, 1 - run->rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void take_turns(Run* run, void (*send)(Run*), void (*receive)(Run*)) {
  if (run->rank == 0) send(run);
  receive(run);
  if (run->rank == 1) send(run);
}

static void send_synchronously(Run* run) {
  MPI_Ssend(run->in, run->count, MPI_DOUBLE, 1 - run->rank, 0, MPI_COMM_WORLD);
}

static void receive_any(Run* run) {
  MPI_Recv(run->out, run->count, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void receive_probed(Run* run) {
  MPI_Message message;
  MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(run->out, run->count, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
}

static void synchronous(Run* run) { take_turns(run, send_synchronously, receive_plainly); }
static void wildcard(Run* run) { take_turns(run, send_plainly, receive_any); }
static void probed(Run* run) { take_turns(run, send_plainly, receive_probed); }

// The first bytes are left out, except once in a batch so that the whole can be checked.
static void misaligned(Run* run) {
  enum { kHead = 3 };
  Run rest = *run;
  rest.in = (double*)((char*)run->in + kHead);
  rest.out = (double*)((char*)run->out + kHead);
  if (!run->warm) round_trip(run, kHead, MPI_BYTE);
  run->warm = true;
  round_trip(&rest, run->count * (int)sizeof(double) - kHead, MPI_BYTE);
}

static void cool(Run* run) { run->warm = false; }

// Long blocks come straight from the system, as pages that nobody has touched. The first of a batch is kept
// for the check.
static void receive_fresh(Run* run) {
  double* fresh = allocate(run->count, sizeof(double));
  MPI_Recv(fresh, run->count, MPI_DOUBLE, 1 - run->rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (!run->warm)
    MPI_Sendrecv(fresh, run->count, MPI_DOUBLE, 0, 0, run->out, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
  run->warm = true;
  free(fresh);
}

static void fresh(Run* run) { take_turns(run, send_plainly, receive_fresh); }

static void commit(Run* run) {
  MPI_Type_commit(&run->types[0]);
  run->type_count = 1;
}

// Blocks of one to four doubles, from the last to the first. They leave no gaps, so the result is the input.
static void prepare_indexed(Run* run) {
  prepare(run);
  int* lengths = allocate(2 * (size_t)run->count, sizeof(int));
  int* starts = lengths + run->count;
  int blocks = 0;
  for (int end = run->count; end > 0; ++blocks) {
    const int wanted = 1 + (int)((unsigned)blocks * 2654435761U >> 30);
    lengths[blocks] = wanted < end ? wanted : end;
    starts[blocks] = end -= lengths[blocks];
  }
  MPI_Type_indexed(blocks, lengths, starts, MPI_DOUBLE, &run->types[0]);
  free(lengths);
  commit(run);
  run->block = 1;
}

// Records of 32 bytes whose three fields are sent in another order than they lie in.
static void prepare_struct(Run* run) {
  run->block = (run->count + 3) / 4;
  run->in_count = run->out_count = 4 * (size_t)run->block;
  run->operations = 2;
  MPI_Type_create_struct(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 28, 24},
                         (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}, &run->types[0]);
  commit(run);
}

static void typed(Run* run) { round_trip(run, run->block, run->types[0]); }

static const Case kCases[] = {
    {"synchronous", prepare, synchronous, check_from_partner},
    {"wildcard", prepare, wildcard, check_from_partner},
    {"probed", prepare, probed, check_from_partner},
    {"misaligned", prepare, misaligned, check_from_partner, .reset = cool, .bare = true},
    {"fresh", prepare, fresh, check_from_partner, .reset = cool, .bare = true},
    {"indexed", prepare_indexed, typed, check_from_partner},
    {"struct", prepare_struct, typed, check_from_partner},
    {NULL}};

const Family kMoreMessages = {.name = "more-messages", .ranks = "2", .pair = true, .cases = kCases};
