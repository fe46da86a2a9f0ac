// Floors: the point-to-point cases with no MPI, as plain loops that make only the unavoidable copies and
// cache-line transfers. They match nothing and may assume what an MPI may not. On the host both ranks'
// buffers lie in one shared mapping. On a GPU rank 0 makes all the copies within its own buffers,
// so the GPU never changes hands.
#pragma once

#include "case.h"

// Takes the place of Memory::allocate for host floors. Collective, over two ranks of one node.
void floor_allocate(int rank, double** in, double** out, size_t count);

void floor_pingpong(Run* run);
void floor_stream(Run* run);
void floor_sendrecv(Run* run);

// The floor of any of the three on a GPU, and its check.
void floor_on_gpu(Run* run);
bool check_floor_on_gpu(const Run* run, const double* result);
