// An MPI program that plays the part named by its first argument, for the launcher's tests to watch.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int rank;
static int size;
static char** arguments;

static int number(int index) { return (int)strtol(arguments[index], NULL, 10); }

static void require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "rank %d: wrong %s\n", rank, what);
  exit(99);
}

static void add_ranks(void) {
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  require(sum == size * (size - 1) / 2, "sum");
}

static void hello(void) {
  add_ranks();
  printf("%s %d/%d\n", arguments[0] ? arguments[0] : "hello", rank, size);
}

static void appnum(void) {
  int* value = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &value, &found);
  printf("%d/%d app %d\n", rank, size, found ? *value : -1);
}

// Prints the ranks that share this one's memory, by their lowest and their number.
static void where(void) {
  MPI_Comm node;
  int lowest = 0;
  int count = 0;
  char host[MPI_MAX_PROCESSOR_NAME];
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Allreduce(&rank, &lowest, 1, MPI_INT, MPI_MIN, node);
  MPI_Get_processor_name(host, &count);
  MPI_Comm_size(node, &count);
  MPI_Comm_free(&node);
  add_ranks();
  printf("%d/%d on %s with %d from %d\n", rank, size, host, count, lowest);
}

// RANK STATUS: that rank leaves while the others wait for it. With -1 each leaves, rank 1 a second late.
static void leave(void) {
  if (number(0) < 0 && rank == 1) usleep(1100000);
  if (rank == number(0) || number(0) < 0) exit(number(1));
  add_ranks();
}

// RANK STATUS: every rank prints through stdio, and that one aborts after an unfinished line.
static void give_up(void) {
  printf("before %d\n", rank);
  add_ranks();
  if (rank == number(0)) {
    printf("last words");
    MPI_Abort(MPI_COMM_WORLD, number(1));
  }
  add_ranks();
}

// RANK
static void crash(void) {
  if (rank == number(0)) raise(SIGSEGV);
  add_ranks();
}

// Prints its process id, and on SIGUSR1 exits with 10 + rank.
static void await_signal(void) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  add_ranks();
  printf("%d %d\n", rank, getpid());
  while (sigwaitinfo(&wanted, NULL) != SIGUSR1) continue;
  exit(10 + rank);
}

// Rank 0 fails after finalizing, while rank 1 still has results to write.
static void fail_late(void) {
  MPI_Finalize();
  if (rank == 0) exit(5);
  usleep(600000);
  puts("results written");
  exit(0);
}

// COMMAND: runs it in a shell, both while this rank is in MPI and after it has finalized.
static void subprocess(void) {
  require(system(arguments[0]) == 0, "status of the subprocess");
  add_ranks();
  printf("parent %d/%d\n", rank, size);
  MPI_Finalize();
  exit(system(arguments[0]) != 0);
}

enum { kWords = 1 << 20 };

static void check_block(const int* block, int owner) {
  for (int i = 0; i < kWords; ++i) require(block[i] == i * 7 + owner, "data");
}

// Passes a large block round the ring. A forked worker must find both buffers, and its writes must stay its
// own.
static void exchange(void) {
  static int sent[kWords];
  static int received[kWords];
  const int left = (rank + size - 1) % size;
  for (int i = 0; i < kWords; ++i) sent[i] = i * 7 + rank;
  for (int round = 0; round < 2; ++round) {
    MPI_Sendrecv(sent, kWords, MPI_INT, (rank + 1) % size, 0, received, kWords, MPI_INT, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const pid_t worker = fork();
    if (worker == 0) {
      check_block(sent, rank);
      check_block(received, left);
      memset(sent, 0, sizeof sent);
      memset(received, 0, sizeof received);
      exit(0);
    }
    int status = -1;
    waitpid(worker, &status, 0);
    require(status == 0, "status of the worker");
    check_block(received, left);
  }
  hello();
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

// SECONDS: prints the CPU time of 2,000 reductions, and of waiting that long for rank 0.
static void idle(void) {
  const double start = cpu_seconds();
  for (int i = 0; i < 2000; ++i) add_ranks();
  const double busy = cpu_seconds();
  if (rank == 0) sleep(number(0));
  add_ranks();
  printf("%f %f\n", busy - start, cpu_seconds() - busy);
}

static void prompt(void) {
  char name[64];
  if (rank != 0) return;
  printf("name? ");
  if (fgets(name, sizeof name, stdin)) printf("hello %s", name);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*play)(void);
  } kParts[] = {{"hello", hello},         {"appnum", appnum},         {"leave", leave},
                {"abort", give_up},       {"crash", crash},           {"await", await_signal},
                {"fail-late", fail_late}, {"subprocess", subprocess}, {"idle", idle},
                {"exchange", exchange},   {"prompt", prompt},         {"where", where}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  arguments = argv + 2;
  for (size_t i = 0; argc > 1 && i < sizeof kParts / sizeof kParts[0]; ++i) {
    if (strcmp(argv[1], kParts[i].name) != 0) continue;
    kParts[i].play();
    return MPI_Finalize();
  }
  require(0, "part");
}
