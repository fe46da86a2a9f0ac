// An ordinary MPI program that passes GPU memory to MPI, on a real GPU or on the test double of the driver.
//
//   gpu_checks [--spread] [--staged] [--across-nodes] [--no-kernels] [CHECK...]
//
// --spread gives neighbouring ranks different GPUs. The others say what not to expect of Shoal. The exit
// status is 77 if there is no GPU.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>

#include "check.hpp"

Job job;

namespace {

constexpr int kNoGpu = 77;

std::map<std::string, void (*)()>& checks() {
  static std::map<std::string, void (*)()> all;
  return all;
}

std::string running;
std::string running_case;
std::string remarks;
bool skipped;

// An array this large lies outside the heap, where Shoal cannot tell its kind without the driver.
void check_host_memory() {
  Data large = noise(1 << 20, job.rank);
  MPI_Sendrecv_replace(large.data(), 1 << 20, MPI_BYTE, job.next, 0, job.previous, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  expect_equal(large, noise(1 << 20, job.previous));
}

}  // namespace

void die(const std::string& why) {
  std::fprintf(stderr, "FAILED %s (%s) on rank %d: %s\n", running.c_str(), running_case.c_str(), job.rank,
               why.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

void remark(const std::string& what) { remarks += ": " + what; }

void skip(const char* why) {
  skipped = true;
  remark(why);
}

void describe(const std::string& what) { running_case = what; }
bool add_check(const char* name, void (*body)()) { return checks().emplace(name, body).second; }

void expect_equal(const Data& actual, const Data& expected) {
  if (actual == expected) return;
  const auto first = std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end()).first;
  die("wrong data from byte " + std::to_string(first - actual.begin()) + " of " +
      std::to_string(actual.size()));
}

Data noise(std::size_t bytes, int rank, int seed) {
  std::uint64_t state = (std::uint64_t(seed) << 20) + rank;
  Data data(bytes);
  for (std::uint8_t& byte : data) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    byte = static_cast<std::uint8_t>(state >> 56);
  }
  return data;
}

Data overlay(Data into, std::size_t at, const Data& from, std::size_t first, std::size_t bytes) {
  std::copy_n(from.data() + first, bytes, into.data() + at);
  return into;
}

Lenient::Lenient() {
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

int class_of(int code) {
  int kind = 0;
  MPI_Error_class(code, &kind);
  return kind;
}

bool fails_with(int code, const char* words) {
  char message[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, message, &length);
  return code != MPI_SUCCESS && std::string(message).find(words) != std::string::npos;
}

int sum_over_ranks(long value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  return static_cast<int>(value);
}

StaysOnGpu::StaysOnGpu(bool expected)
    : before_(expected && cuda::is_double() ? cuda::count("staged copies") : -1) {}

StaysOnGpu::~StaysOnGpu() {
  if (before_ >= 0 && cuda::count("staged copies") != before_) die("the data went through host memory");
}

int main(int argc, char** argv) {
  std::set<std::string> words(argv + 1, argv + argc);
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.size);
  job.next = (job.rank + 1) % job.size;
  job.previous = (job.rank + job.size - 1) % job.size;
  job.spread = words.erase("--spread") > 0;
  job.across_nodes = words.erase("--across-nodes") > 0;
  job.direct = words.erase("--staged") == 0 && !job.across_nodes;
  job.has_kernels = words.erase("--no-kernels") == 0;
  job.has_counters = words.erase("--no-counters") == 0;
  job.kernels = job.has_kernels && job.direct;
  for (const std::string& word : words)
    if (!checks().contains(word)) die("there is no check or option " + word);

  check_host_memory();  // Shoal must notice a driver that arrives after this
  if (!cuda::start(job.spread ? job.rank : 0)) {
    check_host_memory();
    if (job.rank == 0) std::puts("passed host_memory_works_without_a_gpu");
    std::fflush(stdout);
    MPI_Finalize();
    return kNoGpu;
  }

  for (const auto& [name, body] : checks()) {
    if (!words.empty() && !words.contains(name)) continue;
    running = name;
    running_case.clear();
    remarks.clear();
    skipped = false;
    void* context = cuda::current_context();
    body();
    EXPECT(cuda::current_context() == context && cuda::active_contexts() == 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (job.rank != 0) continue;
    std::printf("%s %s%s\n", skipped ? "skipped" : "passed", name.c_str(), remarks.c_str());
    std::fflush(stdout);
  }

  // Some programs reset the device first, and some leave that to the driver.
  if (job.rank % 2 == 1) cuda::reset(false);
  MPI_Finalize();
  return job.rank % 2 == 1 ? cuda::active_contexts() : 0;
}
