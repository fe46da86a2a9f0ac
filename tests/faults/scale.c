// scale SCENE N: does something with N of one thing, and prints what the ranks then hold together: their
// private KiB, their shared KiB with each page counted once, and the CPU seconds of the scene.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank;
static int size;
static int n;
static int* in;  // each has room for 2 N + size
static int* out;
static MPI_Request* requests;
static double held[3];

static void require(int condition) {
  if (!condition) MPI_Abort(MPI_COMM_WORLD, 3);
}

// At the scene's peak.
static void weigh(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  FILE* file = fopen("/proc/self/smaps_rollup", "r");
  for (char line[128]; fgets(line, sizeof line, file);) {
    if (strstr(line, "Pss_Anon:")) held[0] = strtod(strchr(line, ' '), NULL);
    if (strstr(line, "Pss_Shmem:")) held[1] = strtod(strchr(line, ' '), NULL);
  }
  fclose(file);
  MPI_Barrier(MPI_COMM_WORLD);
}

// Each talks to its neighbours, and takes part in collectives.
static void ranks(void) {
  for (int round = 0; round < n; ++round) {
    MPI_Comm half;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, in, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    require((in[0] + 1) % size == rank);
    MPI_Allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Allreduce(out, in, n, MPI_INT, MPI_MAX, half);
    MPI_Comm_free(&half);
  }
  weigh();
}

// They meet in the worst order: first the receives are early, and then the sends.
static void many_requests(void) {
  for (int early = 0; early < 2; ++early) {
    if (rank != early) weigh();
    for (int i = 0; i < n; ++i) {
      if (rank == 0) MPI_Irecv(&in[i], 1, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
      if (rank == 1) MPI_Issend(&out[n - 1 - i], 1, MPI_INT, 0, n - 1 - i, MPI_COMM_WORLD, &requests[i]);
    }
    if (rank == early) weigh();
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    require(rank != 0 || memcmp(in, out, n * sizeof *in) == 0);
  }
}

// All have a collective under way at once.
static void communicators(void) {
  enum { kWords = 16 };
  MPI_Comm* comms = calloc(n, sizeof(MPI_Comm));
  int(*words)[kWords] = calloc(n, sizeof *words);
  for (int i = 0; i < n; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
  if (rank != 0) weigh();
  for (int i = 0; i < n; ++i) {
    words[i][0] = rank + i;
    MPI_Ibcast(words[i], kWords, MPI_INT, 0, comms[i], &requests[i]);
  }
  if (rank == 0) weigh();
  MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
  require(words[n - 1][0] == n - 1);
  weigh();
  for (int i = 0; i < n; ++i) MPI_Comm_free(&comms[i]);
  free(words);
  free(comms);
}

// Only one at a time, which the root frees before the others have read its broadcast.
static void passing_communicators(void) {
  static char bytes[64 << 11];
  unsigned seed = 1;
  for (int i = 0; i < n; ++i) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Bcast(bytes, 64 << rand_r(&seed) % 12, MPI_CHAR, 0, comm);
    MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  weigh();
}

// An irregular type, in a message, a window and a file.
static void blocks(void) {
  int* places = calloc(n, sizeof(int));
  for (int i = 0; i < n; ++i) places[i] = 2 * i + (i % 3 == 0);
  MPI_Datatype type;
  MPI_Type_create_indexed_block(n, 1, places, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv(out, 1, type, 1 - rank, 0, in, n, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  require(memcmp(in, places, n * sizeof *in) == 0);

  MPI_Win window;
  MPI_Win_create(in, (MPI_Aint)sizeof(int) * 2 * n, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, n, MPI_INT, 1 - rank, 0, 1, type, window);
  MPI_Win_fence(0, window);
  require(in[places[n - 1]] == n - 1);

  MPI_File file;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_File_set_view(file, (MPI_Offset)sizeof(int) * 2 * n * rank, MPI_INT, type, "native", MPI_INFO_NULL);
  MPI_File_write_at_all(file, 0, out, n, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, 0, in, n, MPI_INT, MPI_STATUS_IGNORE);
  require(memcmp(in, out, n * sizeof *in) == 0);
  weigh();
  MPI_File_close(&file);
  MPI_Win_free(&window);
  MPI_Type_free(&type);
  free(places);
}

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*play)(void);
  } kScenes[] = {{"ranks", ranks},
                 {"requests", many_requests},
                 {"communicators", communicators},
                 {"passing-communicators", passing_communicators},
                 {"blocks", blocks}};
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  require(count == 3);
  n = (int)strtol(words[2], NULL, 10);
  in = calloc(2 * n + size, sizeof(int));
  out = calloc(2 * n + size, sizeof(int));
  requests = calloc(n, sizeof(MPI_Request));
  for (int i = 0; i < 2 * n; ++i) out[i] = i;
  const clock_t start = clock();
  for (size_t i = 0; i < sizeof kScenes / sizeof kScenes[0]; ++i)
    if (strcmp(words[1], kScenes[i].name) == 0) kScenes[i].play();
  held[2] = (double)(clock() - start) / CLOCKS_PER_SEC;
  require(held[0] > 0);
  MPI_Allreduce(MPI_IN_PLACE, held, 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%.0f %.0f %.4f\n", held[0], held[1], held[2]);
  return MPI_Finalize();
}
