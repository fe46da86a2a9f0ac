// Point-to-point: each rank sends to its right neighbour in a ring.
#include <stdlib.h>

#include "check.h"
#include "support.h"

enum { kBurst = 8 };
enum { kStandard, kSynchronous, kBuffered };

static void expect_status(Trial* t, const MPI_Status* status) {
  int count = 0;
  MPI_Get_count(status, t->type, &count);
  expect(t, "the status's count", count, t->count);
  expect(t, "the status's source", status->MPI_SOURCE, t->left);
}

static void blocking(Trial* t) {
  MPI_Status status;
  pass_right(t, t->bytes);
  if (t->rank % 2 == 1) MPI_Recv(t->out, t->count, t->type, t->left, 0, t->comm, &status);
  (t->form == kSynchronous ? MPI_Ssend
   : t->form == kBuffered  ? MPI_Bsend
                           : MPI_Send)(t->in, t->count, t->type, t->right, 0, t->comm);
  if (t->rank % 2 == 0) MPI_Recv(t->out, t->count, t->type, t->left, 0, t->comm, &status);
  expect_status(t, &status);
}

static void buffered(Trial* t) {
  int bytes = (int)t->bytes + MPI_BSEND_OVERHEAD;
  void* buffer = allocate(bytes, 1);
  MPI_Buffer_attach(buffer, bytes);
  blocking(t);
  MPI_Buffer_detach(&buffer, &bytes);
  free(buffer);
}

// The receive is there first, and has room to spare.
static void posted(Trial* t) {
  MPI_Request request;
  MPI_Status status;
  pass_right(t, t->bytes);
  MPI_Irecv(t->out, t->count + 2, t->type, MPI_ANY_SOURCE, MPI_ANY_TAG, t->comm, &request);
  MPI_Barrier(t->comm);
  MPI_Rsend(t->in, t->count, t->type, t->right, 0, t->comm);
  MPI_Wait(&request, &status);
  expect_status(t, &status);
}

// The message is there first.
static void probed(Trial* t) {
  MPI_Request request;
  MPI_Message message;
  MPI_Status status;
  pass_right(t, t->bytes);
  MPI_Isend(t->in, t->count, t->type, t->right, 0, t->comm, &request);
  MPI_Mprobe(MPI_ANY_SOURCE, 0, t->comm, &message, &status);
  expect_status(t, &status);
  MPI_Mrecv(t->out, t->count, t->type, &message, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void persistent(Trial* t) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Recv_init(t->out, t->count, t->type, t->left, 0, t->comm, &requests[0]);
  MPI_Send_init(t->in, t->count, t->type, t->right, 0, t->comm, &requests[1]);
  for (int round = 0; round < 2; ++round, ++t->number) {
    pass_right(t, t->bytes);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    verify(t);
  }
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

// Messages with one tag must not overtake each other.
static void burst(Trial* t) {
  MPI_Request requests[2 * kBurst];
  MPI_Status statuses[2 * kBurst];
  for (int i = 0; i < kBurst; ++i) {
    give(t, t->in + i * t->bytes, t->bytes, factor(t, t->rank, i));
    want(t, t->out + i * t->bytes, t->bytes, factor(t, t->left, i));
  }
  for (int i = 0; i < kBurst; ++i)
    MPI_Isend(t->in + i * t->bytes, t->count, t->type, t->right, 0, t->comm, &requests[i]);
  for (int i = 0; i < kBurst; ++i)
    MPI_Irecv(t->out + i * t->bytes, t->count, t->type, t->left, 0, t->comm, &requests[kBurst + i]);
  MPI_Waitall(2 * kBurst, requests, statuses);
}

static void replace(Trial* t) {
  want(t, t->out, t->bytes, factor(t, t->left, t->rank));
  give(t, t->out, t->bytes, factor(t, t->rank, t->right));
  MPI_Sendrecv_replace(t->out, t->count, t->type, t->right, 0, t->left, 0, t->comm, MPI_STATUS_IGNORE);
}

static void to_self(Trial* t) {
  give(t, t->in, t->bytes, factor(t, t->rank, t->rank));
  want(t, t->out, t->bytes, factor(t, t->rank, t->rank));
  MPI_Sendrecv(t->in, t->count, t->type, t->rank, 0, t->out, t->count, t->type, t->rank, 0, t->comm,
               MPI_STATUS_IGNORE);
}

static void strided(Trial* t) {
  const size_t runs = (t->bytes + kRun - 1) / kRun, extent = runs * (kRun + 8);
  MPI_Datatype type;
  MPI_Type_vector((int)runs, kRun, kRun + 8, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  give(t, t->in, extent, factor(t, t->rank, t->right));
  want_block(t, (Block){t->out, extent, factor(t, t->left, t->rank), .holes = true});
  MPI_Sendrecv(t->in, 1, type, t->right, 0, t->out, 1, type, t->left, 0, t->comm, MPI_STATUS_IGNORE);
  MPI_Type_free(&type);
}

const Check kMessages[] = {{"send", blocking, 1, kLargeToo, kStandard},
                           {"ssend", blocking, 1, 0, kSynchronous},
                           {"bsend", buffered, 1, 0, kBuffered},
                           {"rsend", posted, 1},
                           {"mprobe", probed, 1, kLargeToo},
                           {"persistent", persistent, 1},
                           {"burst", burst, kBurst},
                           {"sendrecv-replace", replace, 1},
                           {"self", to_self, 1},
                           {"strided", strided, 2, kLargeToo},
                           {NULL}};
