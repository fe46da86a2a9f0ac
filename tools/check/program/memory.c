// The kinds of memory. A buffer lasts until the process ends.
#include "check.h"
#include "gpu.h"
#include "support.h"

static void* host_memory(size_t bytes) { return allocate(bytes, 1); }

static void* mpi_memory(size_t bytes) {
  void* memory = NULL;
  MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &memory);
  return memory;
}

static void* flagged_memory(const char* function, size_t bytes, unsigned flags) {
  int (*call)(void**, size_t, unsigned) = cuda_symbol(function);
  void* memory = NULL;
  cuda_require(call(&memory, bytes, flags), function);
  return memory;
}

static void* managed_memory(size_t bytes) { return flagged_memory("cuMemAllocManaged", bytes, 1); }
static void* pinned_memory(size_t bytes) { return flagged_memory("cuMemHostAlloc", bytes, 0); }

static void* mixed_memory(size_t bytes) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank % 2 == 0 ? device_memory(bytes) : host_memory(bytes);
}

const Memory kMemories[] = {{"host", host_memory},
                            {"alloc-mem", mpi_memory},
                            {"gpu", device_memory, "cuMemAlloc_v2"},
                            {"pool", pool_memory, "cuMemAllocAsync"},
                            {"mapped", mapped_memory, "cuMemCreate"},
                            {"managed", managed_memory, "cuMemAllocManaged"},
                            {"pinned", pinned_memory, "cuMemHostAlloc"},
                            {"mixed", mixed_memory, "cuMemAlloc_v2"},
                            {"large", .thin = true},
                            {NULL}};

void load(const Memory* memory, void* to, const void* from, size_t bytes) {
  if (memory->needs) {
    int (*copy)(void*, const void*, size_t) = cuda_symbol("cuMemcpy");
    cuda_require(copy(to, from, bytes), "cuMemcpy");
    gpu_finish();  // An upload may return early, and other MPIs do not wait for the stream.
  } else {
    memcpy(to, from, bytes);
  }
}

// A short upload makes a shared GPU switch to this process, and one of 32 KiB goes by the copy engines.
void store(const Memory* memory, void* to, const void* from, size_t bytes) {
  static char padded[32 << 10];
  if (memory->needs && bytes < sizeof padded) {
    load(memory, padded, to, sizeof padded);
    from = memcpy(padded, from, bytes);
    bytes = sizeof padded;
  }
  load(memory, to, from, bytes);  // The driver finds the direction itself.
}
