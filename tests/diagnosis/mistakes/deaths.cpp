// Ways for rank 1 to end while the others wait for it.
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "mistakes.hpp"

namespace {

constexpr int kPage = 4096;

// Lets rank 1 alone return, after a call that is worth remembering.
void single_out() {
  MPI_Bcast(buffer(), 5, MPI_DOUBLE, 0, MPI_COMM_WORLD);  // @before
  if (rank != 1) MPI_Barrier(MPI_COMM_WORLD);
}

// One page, with none after it.
void* short_buffer() {
  auto* pages = static_cast<char*>(mmap(nullptr, 64 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages, kPage, PROT_READ | PROT_WRITE);
  return pages;
}

void touch_forbidden_page() { static_cast<volatile char*>(short_buffer())[kPage] = 1; }  // @touch

int descend(int depth) { return depth < 0 ? 0 : descend(depth + 1) + 1; }

// Installs a handler that passes each fault to the one that it replaced, and then opens `page` if it is set.
void chain_handler(void* page) {
  static struct sigaction replaced;
  static void* to_open;
  to_open = page;
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    replaced.sa_sigaction(number, info, context);
    if (to_open) mprotect(to_open, kPage, PROT_READ | PROT_WRITE);
  };
  sigaction(SIGSEGV, &action, &replaced);
}

}  // namespace

SCENARIO(crashes) {
  single_out();
  touch_forbidden_page();  // @crash
}

SCENARIO(passes_a_fault_on) {
  single_out();
  chain_handler(nullptr);
  touch_forbidden_page();
}

SCENARIO(passes_faults_on_and_recovers) {
  void* page = short_buffer();
  chain_handler(page);
  for (int i = 0; i < 3000; ++i) {
    mprotect(page, kPage, PROT_NONE);
    *static_cast<volatile int*>(page) = i;
  }
}

SCENARIO(overflows_its_stack) {
  single_out();
  descend(0);
}

SCENARIO(fails_an_assertion) {
  single_out();
  std::abort();  // @assert
}

// The unwinder faults on the return address, which must not change the signal that the rank dies of.
SCENARIO(smashes_its_stack) {
  single_out();
  static_cast<void* volatile*>(__builtin_frame_address(0))[1] = reinterpret_cast<void*>(0x4141414141414141);
  std::abort();
}

SCENARIO(is_killed) {
  single_out();
  std::raise(SIGKILL);
}

SCENARIO(aborts) {
  single_out();
  MPI_Abort(MPI_COMM_WORLD, 7);  // @abort
}

SCENARIO(exits) {
  single_out();
  std::exit(0);  // @exit
}

// Runs before main(), and so before MPI_Init.
[[gnu::constructor]] static void install_own_handler() {
  if (!std::getenv("OWN_HANDLER")) return;
  std::signal(SIGSEGV, [](int /*signal*/) { _exit(write(STDOUT_FILENO, "own handler\n", 12) > 0 ? 42 : 1); });
}

SCENARIO(sends_too_much) {
  single_out();
  MPI_Send(short_buffer(), 1500, MPI_INT, 0, 3, MPI_COMM_WORLD);  // @overrun
}

SCENARIO(receives_too_much_later) {
  if (rank == 0) MPI_Send(buffer(), 1500, MPI_INT, 1, 3, MPI_COMM_WORLD);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Irecv(short_buffer(), 1500, MPI_INT, 0, 3, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

SCENARIO(misplaces_a_block) {
  const std::vector<int> counts(size, 10);
  std::vector<int> packed(size);
  for (int i = 0; i < size; ++i) packed[i] = 10 * i;
  std::vector<int> displacements = packed;
  if (rank == 1) displacements[2] = 5000;
  MPI_Alltoallv(short_buffer(), counts.data(), displacements.data(), MPI_INT, buffer(), counts.data(),
                packed.data(), MPI_INT, MPI_COMM_WORLD);
}
