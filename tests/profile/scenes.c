// Programs whose profiles are known beforehand: scenes NAME [NUMBER]. Tests find lines by their comments.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define TEN(call) call, call, call, call, call, call, call, call, call, call

enum { kRounds = 3, kDawdle = 150000, kLong = 100000 };

static int rank, size, next, previous, number;
static const char* program;
static char out[kLong], in[kLong];

static void dawdle(void) {
  if (rank == number) usleep(kDawdle);
}

static void allreduce(void) {
  for (int i = 0; i < kRounds; ++i) {
    dawdle();
    MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, WORLD);  // allreduce
  }
}

// Most ranks wait only for a neighbour that is itself waiting.
static void relay(void) {
  for (int i = 0; i < kRounds; ++i) {
    if (rank != 0) MPI_Recv(in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    dawdle();
    MPI_Send(out, 1, MPI_INT, next, 0, WORLD);
    if (rank == 0) MPI_Recv(in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
  }
}

static void polling(void) {
  for (int i = 0; i < kRounds; ++i) {
    MPI_Request request;
    dawdle();
    MPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
}

// The last rank never waits either, but nobody needs anything of it.
static void bystander(void) {
  MPI_Comm others;
  MPI_Comm_split(WORLD, rank == size - 1, 0, &others);
  for (int i = 0; i < kRounds; ++i) {
    if (rank == size - 1) usleep(kDawdle);
    dawdle();
    MPI_Barrier(others);
  }
}

static void turns(void) {
  for (number = 0; number < size; ++number) allreduce();
}

static void halo(void) {
  for (int i = 0; i < kRounds; ++i) {
    MPI_Sendrecv(out, 1000 * (1 + rank % 8), MPI_BYTE, next, 0, in, kLong, MPI_BYTE, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
  }
  allreduce();
  for (int i = 0, bytes; rank == 0 && i < 10000; ++i) MPI_Pack_size(1, MPI_INT, WORLD, &bytes);
}

// Three ranks, on a communicator that numbers them backwards.
static void traffic(void) {
  MPI_Comm backwards;
  MPI_Win window;
  MPI_Request requests[2];
  char* base;
  MPI_Comm_split(WORLD, 0, -rank, &backwards);
  const int me = size - 1 - rank;
  MPI_Irecv(in, kLong, MPI_BYTE, (me + 2) % 3, 0, backwards, requests);
  MPI_Send(out, kLong / 8, MPI_DOUBLE, (me + 1) % 3, 0, backwards);  // send
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 0, backwards);  // to nobody
  MPI_Send_init(out, 10, MPI_BYTE, next, 1, WORLD, &requests[0]);
  MPI_Recv_init(in, 10, MPI_BYTE, previous, 1, WORLD, &requests[1]);
  for (int i = 0; i < 2; ++i) {
    MPI_Status statuses[2];
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
  }
  MPI_Gather(out, 300, MPI_BYTE, in, 300, MPI_BYTE, 0, backwards);
  MPI_Bcast(out, 1000, MPI_INT, 0, WORLD);
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, backwards, &base, &window);
  MPI_Win_fence(0, window);
  if (rank == 2) MPI_Put(out, 7, MPI_BYTE, 2, 0, 7, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (MPI_Send(out, 1, MPI_INT, size, 0, WORLD) == MPI_SUCCESS ||
      MPI_Send(out, -1, MPI_INT, 0, 0, WORLD) == MPI_SUCCESS)
    exit(1);
}

// One rank, which has nobody to wait for.
static void copying(void) {
  enum { kBytes = 32 << 20 };
  char* both = calloc(2, kBytes);
  MPI_Sendrecv(both, kBytes, MPI_BYTE, 0, 0, both + kBytes, kBytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  free(both);
}

// The wait comes after so many short calls that most of those are not timed.
static void rare(void) {
  for (int i = 0; i < 10000; ++i) MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  dawdle();
  MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, WORLD);  // rare
}

static void deadlock(void) {
  allreduce();
  MPI_Recv(in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);  // deadlock
}

static void killed(void) {
  allreduce();
  if (rank == number) raise(SIGKILL);
  MPI_Barrier(WORLD);
}

static void print_resident_pages(void) {
  char line[200] = "";
  FILE* file = fopen("/proc/self/statm", "r");
  if (fgets(line, sizeof line, file)) printf("%ld\n", strtol(strchr(line, ' '), NULL, 10));
  fclose(file);
}

static void endurance(void) {
  for (int calls = 10000; calls <= 1000000; calls *= 100) {
    for (int i = 0, flag; i < calls; ++i) {
      MPI_Sendrecv(out, i % 1000, MPI_BYTE, 0, i, in, 1000, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
      MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    }
    print_resident_pages();
  }
}

static void sprawl(void) {
  for (int i = 0; i < 5; ++i) MPI_Barrier(WORLD);
  TEN(TEN(TEN(
      (MPI_Barrier(WORLD), MPI_Barrier(WORLD), MPI_Barrier(WORLD), MPI_Barrier(WORLD), MPI_Barrier(WORLD)))));
}

static void* exchange(void* tag) {
  char got;
  for (int i = 0; i < 100; ++i)
    MPI_Sendrecv(out, 1, MPI_BYTE, next, *(int*)tag, &got, 1, MPI_BYTE, previous, *(int*)tag, WORLD,
                 MPI_STATUS_IGNORE);
  return NULL;
}

static void threads(void) {
  int tags[] = {0, 1};
  pthread_t other;
  pthread_create(&other, NULL, exchange, &tags[1]);
  exchange(&tags[0]);
  pthread_join(other, NULL);
}

static void spawn(void) {
  MPI_Comm children;
  MPI_Comm_spawn(program, (char*[]){"allreduce", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &children,
                 MPI_ERRCODES_IGNORE);
}

static void markup(void);

int main(int count, char** words) {
#define SCENE(name) \
  { #name, name }
  const struct {
    const char* name;
    void (*play)(void);
  } scenes[] = {SCENE(allreduce), SCENE(relay),  SCENE(polling),   SCENE(bystander),
                SCENE(turns),     SCENE(halo),   SCENE(traffic),   SCENE(copying),
                SCENE(deadlock),  SCENE(killed), SCENE(endurance), SCENE(sprawl),
                SCENE(threads),   SCENE(markup), SCENE(rare),      SCENE(spawn)};
  int provided;
  MPI_Init_thread(NULL, NULL, strcmp(words[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                  &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  program = words[0];
  number = count > 2 ? atoi(words[2]) : -1;
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; ++i)
    if (strcmp(scenes[i].name, words[1]) == 0) scenes[i].play();
  return MPI_Finalize();
}

#line 7 "<img src=x onerror=document.body.remove()>\033[2J.c"
static void markup(void) { MPI_Barrier(WORLD); }
