// Two libraries in each rank choose a GPU by rules of their own: one deals ranks out to the GPUs in turn, and
// the other in blocks. Where they disagree, the second is handed memory that lies on the first one's GPU, and
// gives up: by exit(), or with the argument "crash" by a signal. The driver is loaded at run time, so
// building needs no toolkit.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  int (*init)(unsigned);
  int (*device_count)(int*);
  int (*retain_context)(void**, int);
  int (*push_context)(void*);
  int (*allocate)(void**, size_t);
  int (*copy)(void*, const void*, size_t);
} cuda;

static void require(int code) {
  if (code == 0) return;
  fprintf(stderr, "CUDA failed with error %d\n", code);
  exit(1);
}

// Returns the number of GPUs.
static int start_cuda(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return 0;
  cuda.init = dlsym(library, "cuInit");
  cuda.device_count = dlsym(library, "cuDeviceGetCount");
  cuda.retain_context = dlsym(library, "cuDevicePrimaryCtxRetain");
  cuda.push_context = dlsym(library, "cuCtxPushCurrent_v2");
  cuda.allocate = dlsym(library, "cuMemAlloc_v2");
  cuda.copy = dlsym(library, "cuMemcpy");
  int count = 0;
  return cuda.init(0) == 0 && cuda.device_count(&count) == 0 ? count : 0;
}

static void use_gpu(int gpu) {
  void* context = NULL;
  require(cuda.retain_context(&context, gpu));
  require(cuda.push_context(context));
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int gpus = start_cuda();
  if (gpus == 0) {
    if (rank == 0) puts("This example needs a GPU, or the test double of the driver.");
    return MPI_Finalize();
  }

  const int first_choice = rank % gpus;
  int sum = rank + 1;
  void* field = NULL;
  use_gpu(first_choice);
  require(cuda.allocate(&field, sizeof sum));
  require(cuda.copy(field, &sum, sizeof sum));
  MPI_Allreduce(MPI_IN_PLACE, field, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

  const int second_choice = rank * gpus / size;
  use_gpu(second_choice);
  if (second_choice != first_choice) {
    fprintf(stderr, "solver: my first kernel failed to launch\n");
    if (argc > 1 && strcmp(argv[1], "crash") == 0) raise(SIGSEGV);
    exit(1);
  }
  require(cuda.copy(&sum, field, sizeof sum));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("Both libraries agree in all %d ranks, and the sum is %d.\n", size, sum);
  MPI_Finalize();
  return sum == size * (size + 1) / 2 ? 0 : 1;
}
