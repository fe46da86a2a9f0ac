// Several threads of each rank inside MPI at once.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { kThreads = 4 };

// Each thread has a communicator of its own.
static MPI_Comm comms[kThreads];
static void (*thread_body)(int thread);

static void* enter(void* thread) {
  int is_main;
  MPI_Is_thread_main(&is_main);
  CHECK(!is_main);
  thread_body((int)(intptr_t)thread);
  return NULL;
}

static void on_threads(void (*body)(int thread)) {
  pthread_t threads[kThreads];
  thread_body = body;
  for (int i = 0; i < kThreads; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  for (intptr_t i = 0; i < kThreads; ++i) CHECK_EQ(pthread_create(&threads[i], NULL, enter, (void*)i), 0);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < kThreads; ++i) MPI_Comm_free(&comms[i]);
}

static int count_in(int round) { return round % 50 == 7 ? 150001 : round % 5 == 0 ? 3001 : round % 9; }

static void pass_round_the_ring(int thread) {
  for (int round = 0; round < 400; ++round) {
    const int count = count_in(round + thread);
    int *out = seeded_ints(rank + thread + round, count), *in = blank_ints(count), done = 0;
    MPI_Request request;
    (round % 3 ? MPI_Isend : MPI_Issend)(out, count, MPI_INT, next, thread, MPI_COMM_WORLD, &request);
    MPI_Recv(in, count, MPI_INT, previous, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    while (round % 4 == 0 && !done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(holds(in, previous + thread + round, count));
    free(out), free(in);
  }
}
THREADED_CASE(threads_exchange_messages_on_one_communicator, 1, 2, 3) { on_threads(pass_round_the_ring); }

// A token visits every thread of every rank, so each blocked thread must be woken in its turn.
static void relay(int thread) {
  const bool last = thread == kThreads - 1, first = thread == 0 && rank == 0;
  for (int lap = 0, token = 0; lap < 300; ++lap) {
    if (!first) MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(token++, (lap * size + rank) * kThreads + thread);
    MPI_Ssend(&token, 1, MPI_INT, last ? next : rank, (thread + 1) % kThreads, MPI_COMM_WORLD);
    if (first) MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}
THREADED_CASE(a_blocked_thread_does_not_block_the_others, 1, 2, 3) { on_threads(relay); }

static void* cancel_both(void* requests) {
  usleep(10000);
  for (int i = 0; i < 2; ++i) MPI_Cancel((MPI_Request*)requests + i);
  return NULL;
}

// The send is complete when the wait begins, and its receiver is slow to answer.
THREADED_CASE(a_wait_reports_what_another_thread_cancels_meanwhile, 2) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    usleep(50000);
    return;
  }
  MPI_Request requests[2], copies[2];
  MPI_Status statuses[2];
  MPI_Isend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
  pthread_t thread;
  CHECK_EQ(pthread_create(&thread, NULL, cancel_both, memcpy(copies, requests, sizeof copies)), 0);
  MPI_Waitall(2, requests, statuses);
  pthread_join(thread, NULL);
  for (int i = 0, cancelled; i < 2; ++i) {
    MPI_Test_cancelled(&statuses[i], &cancelled);
    CHECK(cancelled);
  }
}

enum { kJobs = 900 };
static _Atomic int taken[kJobs];

static void share_out_jobs(int thread) {
  if (thread == 0) {
    for (int job = 0; job < kJobs + kThreads - 1; ++job) {
      int* out = seeded_ints(job, count_in(job));
      MPI_Send(out, count_in(job), MPI_INT, next, job, MPI_COMM_WORLD);
      free(out);
    }
    return;
  }
  for (int job = 0; job < kJobs;) {
    MPI_Message message;
    MPI_Status status;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
    job = status.MPI_TAG;
    int* in = blank_ints(count_of(&status, MPI_INT));
    MPI_Mrecv(in, count_of(&status, MPI_INT), MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(holds(in, job, count_in(job)));
    if (job < kJobs) ++taken[job];
    free(in);
  }
}

THREADED_CASE(matched_probes_give_each_message_to_one_thread, 1, 2) {
  on_threads(share_out_jobs);
  for (int job = 0; job < kJobs; ++job) CHECK_EQ(taken[job], 1);
}

static void reduce_and_broadcast(int thread) {
  for (int round = 0; round < 200; ++round) {
    const int count = count_in(round + thread), root = round % size;
    int* data = rank == root ? seeded_ints(round + thread, count) : blank_ints(count);
    MPI_Request request;
    if (round % 2) {
      MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_MAX, comms[thread]);
    } else {
      MPI_Ibcast(data, count, MPI_INT, root, comms[thread], &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK(holds(data, round + thread, count));
    free(data);
  }
}
THREADED_CASE(threads_run_collectives_on_their_own_communicators, 2, 3) { on_threads(reduce_and_broadcast); }

static void create_objects(int thread) {
  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (int round = 0; round < 150; ++round) {
    MPI_Comm comm;
    MPI_Datatype type;
    int keyval, values[] = {thread, -1, round};
    if (round % 3 == 0) MPI_Comm_dup(comms[thread], &comm);
    if (round % 3 == 1) MPI_Comm_split(comms[thread], 0, -rank, &comm);
    if (round % 3 == 2) MPI_Comm_create_group(MPI_COMM_WORLD, world, thread, &comm);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Comm_set_attr(comm, keyval, values);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank_in(comm) != 0) values[0] = values[2] = -1;
    MPI_Bcast(values, 1, type, 0, comm);
    CHECK_INTS(values, thread, -1, round);
    MPI_Type_free(&type), MPI_Comm_free_keyval(&keyval), MPI_Comm_free(&comm);
  }
  MPI_Group_free(&world);
}
THREADED_CASE(threads_create_and_free_objects_at_once, 1, 2, 3) { on_threads(create_objects); }

// The callback needs a mutex whose holder calls MPI, as a Python callback needs the interpreter's lock.
static pthread_mutex_t program_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int stage;

static void* call_under_lock(void* unused) {
  pthread_mutex_lock(&program_lock);
  for (stage = 1; stage != 2;) sched_yield();
  CHECK_EQ(rank_in(MPI_COMM_WORLD), rank);
  pthread_mutex_unlock(&program_lock);
  return unused;
}

static void take_program_lock(void) {
  pthread_t holder;
  stage = 0;
  pthread_create(&holder, NULL, call_under_lock, NULL);
  while (stage != 1) sched_yield();
  stage = 2;
  pthread_mutex_lock(&program_lock);
  pthread_mutex_unlock(&program_lock);
  pthread_join(holder, NULL);
}

static void add_under_lock(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  take_program_lock();
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

static int delete_under_lock(MPI_Comm comm, int keyval, void* value, void* extra) {
  (void)comm, (void)keyval, (void)extra;
  take_program_lock();
  *(int*)value = 1;
  return MPI_SUCCESS;
}

THREADED_CASE(a_callback_may_wait_for_a_thread_that_calls_mpi, 2) {
  MPI_Op op;
  int one = 1, sum = 0, keyval, deleted = 0;
  MPI_Op_create(add_under_lock, 1, &op);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
  CHECK_EQ(sum, size);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_under_lock, &keyval, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, &deleted);
  MPI_Comm_delete_attr(MPI_COMM_WORLD, keyval);
  CHECK_EQ(deleted, 1);
}

static int stuck[2];

static void stay_for_ever(int signal) {
  if (write(stuck[1], &signal, 1) != 1) _exit(1);
  for (;;) pause();
}

static void* abort_once_it_is_stuck(void* byte) {
  CHECK_EQ(read(stuck[0], byte, 1), 1);
  MPI_Abort(MPI_COMM_WORLD, 9);
  return NULL;
}

// As a watchdog does when a call waits in the driver for a kernel that never ends.
DEFINE_CASE(a_thread_aborts_while_another_is_stuck_in_a_call, kThreaded) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 1) return;
  char byte;
  pthread_t watchdog;
  CHECK_EQ(pipe(stuck), 0);
  CHECK_EQ(pthread_create(&watchdog, NULL, abort_once_it_is_stuck, &byte), 0);
  signal(SIGSEGV, stay_for_ever);
  MPI_Send(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
}
