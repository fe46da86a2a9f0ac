// The few CUDA driver calls that the measuring program makes, on host memory, so that its GPU bookkeeping can
// be tested anywhere. An asynchronous copy happens only at the next synchronisation, as it may on a real
// card.
#include <stdlib.h>
#include <string.h>

enum { kQueueLength = 8, kInvalidValue = 1 };

static struct {
  void* to;
  const void* from;
  size_t bytes;
} queue[kQueueLength];
static int queued;

int cuInit(unsigned flags) { return flags == 0 ? 0 : kInvalidValue; }

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = queue;
  return device == 0 ? 0 : kInvalidValue;
}

int cuCtxPushCurrent_v2(void* context) { return context == queue ? 0 : kInvalidValue; }

int cuMemAlloc_v2(void** pointer, size_t bytes) {
  *pointer = bytes > 0 ? calloc(1, bytes) : NULL;
  return *pointer ? 0 : kInvalidValue;
}

int cuStreamSynchronize(void* stream) {
  for (int i = 0; i < queued; ++i) memcpy(queue[i].to, queue[i].from, queue[i].bytes);
  queued = 0;
  return stream ? kInvalidValue : 0;
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  if (stream || queued == kQueueLength) return kInvalidValue;
  queue[queued].to = to;
  queue[queued].from = from;
  queue[queued++].bytes = bytes;
  return 0;
}

int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
  cuStreamSynchronize(NULL);
  memcpy(to, from, bytes);
  return 0;
}

int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return cuMemcpyHtoD_v2(to, from, bytes); }
