// GPU memory with no toolkit: the CUDA driver is loaded at run time. `shoal check` builds this file too.
// Memory lasts until the process ends, and a call that fails ends it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t DevicePointer;

// Loads and starts the driver. Returns null, or why there is no GPU. A broken driver is a failure.
const char* gpu_load(void);

// Makes the primary context of that visible GPU current.
void gpu_select(int ordinal);

bool cuda_has(const char* function);
void* cuda_symbol(const char* function);
void cuda_require(int status, const char* call);

// Waits for the default stream.
void gpu_finish(void);

void* device_memory(size_t bytes);  // As from cudaMalloc.
void* pool_memory(size_t bytes);    // As from cudaMallocAsync.
void* mapped_memory(size_t bytes);  // One range over several mappings, as in PyTorch's expandable segments.
