// The program of `shoal check`: plain MPI 3.1, which builds unchanged against any MPI. Rank 0 prints a row
// for each check. With --trace it also names each trial before any rank starts it, to place a hang.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "gpu.h"
#include "support.h"
#include "thin.h"

enum { kMostSizes = 96, kMostItems = 512, kMostBlocks = 8 };

typedef struct {
  const Memory* memory;
  const Check* check;
} Item;

static struct {
  bool large, trace, list;
  const char* directory;
  Item items[kMostItems];
  int item_count;
} plan = {.directory = "."};

// A word names a kind of memory, a check, or MEMORY:CHECK.
static bool names(const char* word, Item item) {
  char both[64];
  snprintf(both, sizeof both, "%s:%s", item.memory->name, item.check->name);
  return strcmp(word, both) == 0 || strcmp(word, item.memory->name) == 0 ||
         strcmp(word, item.check->name) == 0;
}

static void choose_items(char** words) {
  static const Check* const kFamilies[] = {kMessages, kCollectives, kWindows, kFiles, NULL};
  for (const Memory* memory = kMemories; memory->name; ++memory)
    for (const Check* const* family = kFamilies; *family && memory->thin == plan.large; ++family)
      for (const Check* check = *family; check->name; ++check) {
        const bool applies =
            plan.large ? check->traits & kLargeToo : !(check->traits & kOnce) || memory == kMemories;
        bool named = !*words;
        for (char** word = words; *word; ++word) named |= names(*word, (Item){memory, check});
        if (applies && named) plan.items[plan.item_count++] = (Item){memory, check};
      }
  for (char** word = words; *word; ++word) {
    bool known = false;
    for (int i = 0; i < plan.item_count; ++i) known |= names(*word, plan.items[i]);
    if (!known) die("no check or kind of memory is named '%s'; --list prints them", *word);
  }
}

static void parse_options(char** word) {
  for (; *word && **word == '-'; ++word) {
    if (strcmp(*word, "--large") == 0)
      plan.large = true;
    else if (strcmp(*word, "--trace") == 0)
      plan.trace = true;
    else if (strcmp(*word, "--list") == 0)
      plan.list = true;
    else if (strcmp(*word, "--directory") == 0 && word[1])
      plan.directory = *++word;
    else
      die("the arguments are [--large] [--list] [--trace] [--directory DIR] [MEMORY | CHECK | "
          "MEMORY:CHECK]...");
  }
  choose_items(word);
}

// Protocols change at powers of two, or a header's length below them. The sizes between take several pieces.
static int list_sizes(const Trial* t, const Check* check, size_t sizes[kMostSizes]) {
  const size_t most = kCapacity / (check->blocks == kEachRank ? t->ranks : check->blocks);
  size_t* end = sizes;
  if (t->memory->thin) {
    for (int power = 31; power <= 32; ++power) *end++ = ((size_t)1 << power) + 8000;
    return 2;
  }
  *end++ = 0;
  if (check->traits & kOnce) return 1;
  // Ranks take turns on a GPU, which makes each trial dear, and its protocols change only at long sizes.
  const bool gpu = t->memory->needs;
  for (size_t size = 1; size < (gpu ? 1 << 15 : 64) && size < most; size = gpu ? size * 100 : size + 8)
    *end++ = size;
  for (size_t power = gpu ? 1 << 15 : 64; power <= 1 << 20 && 2 * power < most; power *= 2) {
    for (size_t size = gpu ? power : power - 1; size <= power + 1; ++size) *end++ = size;
    if (!gpu) *end++ = power * 3 / 2 + 1;
  }
  if (most > 8 << 20) *end++ = (4 << 20) + 1;
  *end++ = most - 3;
  return (int)(end - sizes);
}

// Gives every rank the text of the lowest that has one, and returns that rank, or -1.
static int share_complaint(Trial* t) {
  int first = *t->complaint ? t->rank : t->ranks;
  MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, t->comm);
  if (first == t->ranks) return -1;
  MPI_Bcast(t->complaint, sizeof t->complaint, MPI_CHAR, first, t->comm);
  return first;
}

static void run_trial(Trial* t, const Check* check) {
  static const Memory* allocated;
  static char* buffers[2];
  const size_t room = t->memory->thin ? 2 * t->bytes + kSlack : kCapacity + kSlack;
  for (int i = 0; i < 2 && (t->memory != allocated || t->memory->thin); ++i)
    if (!(buffers[i] = (t->memory->thin ? reserve_space : t->memory->allocate)(room)))
      die("cannot get %zu bytes of %s memory: %s", room, t->memory->name, strerror(errno));
  allocated = t->memory;

  const size_t unit = t->type == MPI_DOUBLE ? 8 : 1;
  t->count = (int)(t->bytes / unit);
  t->root = (int)(++t->number % t->ranks);
  t->in = buffers[0] + t->number % 5 * unit;  // Aligned or not, alike or not.
  t->out = buffers[1] + t->number % 2 * unit;
  *t->complaint = '\0';
  MPI_Barrier(t->comm);
  check->run(t);
  verify(t);
  for (int i = 0; i < 2 && t->memory->thin; ++i) munmap(buffers[i], room);
}

static bool run_check(Trial* t, const Check* check, const char* no_gpu) {
  const Memory* memory = t->memory;
  *t->complaint = '\0';
  if (check->traits & kUsesFile && !t->path) strcpy(t->complaint, "the ranks share no writable directory");
  if (memory->needs && no_gpu) snprintf(t->complaint, sizeof t->complaint, "%s", no_gpu);
  if (memory->needs && !no_gpu && !cuda_has(memory->needs))
    snprintf(t->complaint, sizeof t->complaint, "the CUDA driver lacks %s", memory->needs);
  if (share_complaint(t) >= 0) {
    if (t->rank == 0) printf("skipped %s:%s %s\n", memory->name, check->name, t->complaint);
    return true;
  }

  t->type = memory->thin || check->traits & kReduces ? MPI_DOUBLE : MPI_BYTE;
  t->op = memory->thin ? MPI_MAX : MPI_SUM;  // A sum in place would add to a shared page many times.
  t->form = check->form;
  size_t sizes[kMostSizes];
  char first[256] = "";
  int tried = 0, wrong = 0;
  for (int i = 0, count = list_sizes(t, check, sizes); i < count; ++i) {
    const size_t bytes = t->type == MPI_DOUBLE ? (sizes[i] + 7) / 8 * 8 : sizes[i];
    if (i > 0 && bytes == t->bytes) continue;
    t->bytes = bytes;
    ++tried;
    if (plan.trace && t->rank == 0) printf("trying  %s:%s %zu\n", memory->name, check->name, bytes);
    run_trial(t, check);
    const int rank = share_complaint(t);
    if (rank >= 0 && wrong++ == 0)
      snprintf(first, sizeof first, "%zu B on rank %d: %s", bytes, rank, t->complaint);
  }
  if (t->rank == 0 && wrong)
    printf("wrong   %s:%s at %d of %d sizes, first at %s\n", memory->name, check->name, wrong, tried, first);
  if (t->rank == 0 && !wrong) printf("ok      %s:%s at %d sizes\n", memory->name, check->name, tried);
  return !wrong;
}

// The ranks of a host take its visible GPUs in turn.
static void choose_gpu(const char* no_gpu) {
  MPI_Comm host;
  int rank = 0, gpus = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &rank);
  MPI_Comm_free(&host);
  if (no_gpu) return;
  int (*count)(int*) = cuda_symbol("cuDeviceGetCount");
  cuda_require(count(&gpus), "cuDeviceGetCount");
  gpu_select(gpus > 0 ? rank % gpus : 0);
}

static bool run_checks(MPI_Comm comm, const char* no_gpu) {
  static char path[PATH_MAX], version[MPI_MAX_LIBRARY_VERSION_STRING];
  Trial t = {.comm = comm};
  int length = 0;
  MPI_Comm_rank(comm, &t.rank);
  MPI_Comm_size(comm, &t.ranks);
  if (t.ranks < 2) die("the job has one rank, and needs two; are launcher and program of one MPI?");
  t.left = (t.rank + t.ranks - 1) % t.ranks;
  t.right = (t.rank + 1) % t.ranks;
  t.wanted = allocate(t.ranks + kMostBlocks, sizeof *t.wanted);
  MPI_Get_library_version(version, &length);
  if (t.rank == 0) printf("# %d ranks of %.*s\n", t.ranks, (int)strcspn(version, "\n"), version);

  snprintf(path, sizeof path, "%s/shoal-check-XXXXXX", plan.directory);
  if (t.rank == 0) close(mkstemp(path));
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, comm);
  t.path = access(path, W_OK) == 0 ? path : NULL;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);

  bool right = true;
  for (const Item* item = plan.items; item < plan.items + plan.item_count; ++item) {
    t.memory = item->memory;
    right &= run_check(&t, item->check, no_gpu);
  }
  if (t.rank == 0 && t.path) unlink(path);
  free(t.wanted);
  return right || t.rank != 0;
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  parse_options(argv + 1);
  bool needs_gpu = false;
  for (const Item* item = plan.items; item < plan.items + plan.item_count; ++item) {
    if (plan.list) printf("%s:%s\n", item->memory->name, item->check->name);
    needs_gpu |= item->memory->needs != NULL;
  }
  if (plan.list) return 0;

  const char* no_gpu = needs_gpu ? gpu_load() : "";  // Before MPI_Init, where some MPIs look for the driver.
  MPI_Init(&argc, &argv);
  choose_gpu(no_gpu);
  // Large sizes run between the first rank and the last, so their memory does not grow with the job.
  MPI_Comm comm = MPI_COMM_WORLD;
  int rank = 0, ranks = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  if (plan.large)
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 || rank == ranks - 1 ? 0 : MPI_UNDEFINED, 0, &comm);
  const bool right = comm == MPI_COMM_NULL || run_checks(comm, no_gpu);
  MPI_Finalize();
  return right ? 0 : 1;
}
