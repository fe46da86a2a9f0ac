// Prints what the library is told about its job, which no MPI call reveals.
#include <sys/stat.h>

#include <cstdio>

#include "job/job.hpp"

int main() {
  auto joined = shoal::job::Job::join();
  if (!joined.ok()) return 1;
  shoal::job::Job& job = **joined;
  struct stat memory {};
  fstat(job.memory, &memory);
  std::printf("cpus=%d bytes=%ld blocks=%ld\n", job.cpus, memory.st_size, memory.st_blocks);
  job.finalize();
}
