// Lock, put, unlock at sizes around multiples of 128 KiB, each on a new window that is freed at once. The
// target looks at its memory as soon as it hears that the unlock has returned. With `gpu` both buffers are in
// GPU memory, through the driver, so that no toolkit is needed.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kStep = 128 * 1024, kSteps = 32, kMost = kSteps * kStep + 1 };

static void* driver;

static void* function(const char* name) {
  void* address = dlsym(driver, name);
  if (address) return address;
  fprintf(stderr, "the driver has no %s\n", name);
  exit(EXIT_FAILURE);
}

static void require(int code, const char* what) {
  if (code == 0) return;
  fprintf(stderr, "cannot %s (CUDA error %d)\n", what, code);
  exit(EXIT_FAILURE);
}

static void start_gpu(void) {
  void* context = NULL;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  require(driver ? ((int (*)(unsigned))function("cuInit"))(0) : -1, "start the driver");
  require(((int (*)(void**, int))function("cuDevicePrimaryCtxRetain"))(&context, 0), "open GPU 0");
  require(((int (*)(void*))function("cuCtxPushCurrent_v2"))(context), "use GPU 0");
}

static void* allocate(size_t bytes) {
  if (!driver) return malloc(bytes);
  void* memory = NULL;
  require(((int (*)(void**, size_t))function("cuMemAlloc_v2"))(&memory, bytes), "allocate");
  return memory;
}

static void release(void* memory) {
  if (driver)
    require(((int (*)(void*))function("cuMemFree_v2"))(memory), "free");
  else
    free(memory);
}

static void copy(void* to, const void* from, size_t bytes) {
  if (!driver) {
    memcpy(to, from, bytes);
    return;
  }
  require(((int (*)(void*, const void*, size_t, void*))function("cuMemcpyAsync"))(to, from, bytes, NULL),
          "copy");
  require(((int (*)(void*))function("cuStreamSynchronize"))(NULL), "finish a copy");
}

static unsigned char element(int rank, int bytes, int i) { return (unsigned char)((rank + bytes + i) % 251); }

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "gpu") != 0) {
    fprintf(stderr, "Usage: shoal run -n 3 window_put [gpu]\n");
    return EXIT_FAILURE;
  }
  if (argc > 1) start_gpu();
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;
  static unsigned char host[kMost];
  void* out = allocate(kMost);
  void* exposed = allocate(kMost);

  int sizes = 0;
  long wrong = 0;
  for (int edge = kStep; edge <= kSteps * kStep; edge += kStep) {
    for (int bytes = edge - 1; bytes <= edge + 1; ++bytes, ++sizes) {
      for (int i = 0; i < bytes; ++i) host[i] = element(rank, bytes, i);
      copy(out, host, bytes);
      MPI_Win win;
      MPI_Win_create(exposed, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
      MPI_Put(out, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, win);
      MPI_Win_unlock(next, win);
      MPI_Sendrecv(NULL, 0, MPI_BYTE, next, 0, NULL, 0, MPI_BYTE, previous, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
      copy(host, exposed, bytes);
      for (int i = 0; i < bytes; ++i) wrong += host[i] != element(previous, bytes, i);
      MPI_Win_free(&win);
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
  release(out);
  release(exposed);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    printf("%d ranks put %d sizes of up to %d bytes into %s windows: %ld bytes wrong after unlock.\n", ranks,
           sizes, kMost, driver ? "GPU" : "host", wrong);
  MPI_Finalize();
  return wrong != 0;
}
