#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for memfd_create.
#include "floor.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

enum {
  kLineDoubles = 7,
  kLines = 128,           // More than a stream has in flight.
  kSplitDoubles = 2048,   // From here on it pays for the sender to copy half.
  kSpinsPerYield = 4096,  // Lets the floor finish on a single core.
  kPageDoubles = 512,
};

typedef struct {
  _Atomic uint64_t sequence;  // Publishes `payload`, and the sender's earlier writes to the buffers.
  double payload[kLineDoubles];
} Line;

static struct {
  Line* outgoing;
  Line* incoming;
  uint64_t posted;
  uint64_t taken;
  const double* partner_in;
  double* partner_out;
} pair;

void floor_allocate(int rank, double** in, double** out, size_t count) {
  const size_t stride = (count / kPageDoubles + 1) * kPageDoubles;
  const size_t bytes = sizeof(Line) * 2 * kLines + 4 * stride * sizeof(double);
  int file = rank == 0 ? memfd_create("floor", MFD_CLOEXEC) : -1;
  if (rank == 0 && ftruncate(file, (off_t)bytes) != 0) die("cannot make shared memory: %s", strerror(errno));
  int owner[2] = {getpid(), file};
  MPI_Bcast(owner, 2, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank != 0) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", owner[0], owner[1]);
    file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) die("floors need both ranks on one node: %s: %s", path, strerror(errno));
  }
  Line* lines = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  if (lines == MAP_FAILED) die("cannot map %zu shared bytes: %s", bytes, strerror(errno));

  double* buffers = (double*)(lines + 2 * kLines);
  pair.outgoing = lines + rank * kLines;
  pair.incoming = lines + (1 - rank) * kLines;
  *in = buffers + rank * stride;
  *out = buffers + (2 + rank) * stride;
  pair.partner_in = buffers + (1 - rank) * stride;
  pair.partner_out = buffers + (3 - rank) * stride;
}

static void post(const double* payload, int count) {
  Line* line = &pair.outgoing[++pair.posted % kLines];
  for (int i = 0; i < count; ++i) line->payload[i] = payload[i];
  atomic_store_explicit(&line->sequence, pair.posted, memory_order_release);
}

static void take(double* payload, int count) {
  const Line* line = &pair.incoming[++pair.taken % kLines];
  for (unsigned spins = 1; atomic_load_explicit(&line->sequence, memory_order_acquire) != pair.taken;
       ++spins) {
    if (spins % kSpinsPerYield == 0) sched_yield();
  }
  for (int i = 0; i < count; ++i) payload[i] = line->payload[i];
}

static void send_messages(Run* run, int messages) {
  const size_t total = (size_t)messages * run->count;
  if (run->count <= kLineDoubles) {
    for (size_t at = 0; at < total; at += run->count) post(run->in + at, run->count);
    return;
  }
  post(NULL, 0);
  if (total < kSplitDoubles) return;
  run->memory->start_copy(pair.partner_out, run->in, total / 2);
  post(NULL, 0);
}

static void receive_messages(Run* run, int messages) {
  const size_t total = (size_t)messages * run->count;
  if (run->count <= kLineDoubles) {
    for (size_t at = 0; at < total; at += run->count) take(run->out + at, run->count);
    return;
  }
  const size_t senders_part = total < kSplitDoubles ? 0 : total / 2;
  take(NULL, 0);
  run->memory->start_copy(run->out + senders_part, pair.partner_in + senders_part, total - senders_part);
  if (senders_part > 0) take(NULL, 0);
}

void floor_pingpong(Run* run) {
  if (run->rank == 0) send_messages(run, 1);
  receive_messages(run, 1);
  if (run->rank == 1) send_messages(run, 1);
}

void floor_stream(Run* run) {
  if (run->rank == 0) {
    send_messages(run, run->operations);
    take(NULL, 0);
  } else {
    receive_messages(run, run->operations);
    post(NULL, 0);
  }
}

void floor_sendrecv(Run* run) {
  const int in_line = run->count <= kLineDoubles ? run->count : 0;
  post(run->in, in_line);
  take(run->out, in_line);
  if (in_line == 0) run->memory->start_copy(run->out, pair.partner_in, run->count);
}

void floor_on_gpu(Run* run) {
  if (run->rank != 0) return;
  // Rank 0 of a stream receives nothing. A round trip waits twice; both directions at once wait once.
  const bool both_ways = run->out_count > 0;
  run->memory->start_copy(run->out, run->in, run->in_count);
  if (both_ways && run->operations == 2) run->memory->finish();
  if (both_ways) run->memory->start_copy(run->out, run->in, run->in_count);
  run->memory->finish();
}

bool check_floor_on_gpu(const Run* run, const double* result) {
  (void)result;
  if (run->rank != 0) return true;
  return expect_ramp(run, run->memory->view_on_host(run->out, run->in_count), 0, run->in_count,
                     origin(run, 0), 1);
}
