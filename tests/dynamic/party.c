// One side of a meeting between jobs. Its words are the steps of kSteps with their values, which every rank
// takes in order. `other` is the parent at first, and then the communicator that was made last.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kLong = 1 << 22 };

static MPI_Comm other;
static MPI_Info hints = MPI_INFO_NULL;
static int rank;
static char** words;
static int data[kLong];

static const char* take(void) { return *words++; }
static int number(void) { return atoi(take()); }

static void tell(int code) {
  char string[MPI_MAX_ERROR_STRING] = "success";
  int length;
  if (code != MPI_SUCCESS) MPI_Error_string(code, string, &length);
  printf("%s\n", string);
}

static void hint(void) {
  if (hints == MPI_INFO_NULL) MPI_Info_create(&hints);
  const char* key = take();
  MPI_Info_set(hints, key, take());
}

// spawn N PROGRAM WORD... [;]
static void spawn(void) {
  const int count = number();
  char** command = words;
  while (*words && strcmp(*words, ";") != 0) ++words;
  if (*words) *words++ = NULL;
  MPI_Comm_spawn(command[0], command + 1, count, hints, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
}

static char port[MPI_MAX_PORT_NAME];

static void open_port(void) {
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
}
static void show_port(void) {
  if (rank == 0) puts(port);
}
static void use_port(void) { snprintf(port, sizeof port, "%s", take()); }
static void publish(void) {
  const char* service = take();
  if (rank == 0) MPI_Publish_name(service, MPI_INFO_NULL, port);
}
static void look_up(void) { MPI_Lookup_name(take(), MPI_INFO_NULL, port); }
static void accept_group(void) { MPI_Comm_accept(port, hints, 0, MPI_COMM_WORLD, &other); }
static void connect_group(void) { MPI_Comm_connect(port, hints, 0, MPI_COMM_WORLD, &other); }
static void merge(void) {
  MPI_Comm inter = other;
  MPI_Intercomm_merge(inter, 0, &other);
  MPI_Comm_free(&inter);
}
static void free_other(void) { MPI_Comm_free(&other); }
static void finalize(void) { MPI_Finalize(); }

// Prints the sum of 1 + rank over the other side.
static void sum(void) {
  int total;
  MPI_Allreduce(&(int){1 + rank}, &total, 1, MPI_INT, MPI_SUM, other);
  if (rank == 0) printf("sum %d\n", total);
}

static void has_parent(void) {
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  puts(parent == MPI_COMM_NULL ? "no parent" : "parent");
}

static void universe(void) {
  int *size, found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &found);
  printf("universe %d\n", *size);
}

static void survive(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
}

// Those that wait for the other side, and print how that ended.
static void receive(void) { tell(MPI_Recv(data, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE)); }
static void receive_any(void) {
  tell(MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE));
}
static void send_long(void) { tell(MPI_Ssend(data, kLong, MPI_INT, 0, 0, other)); }
static void receive_partitions(void) {
#if MPI_VERSION >= 4
  MPI_Request request;
  MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, other, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  tell(MPI_Wait(&request, MPI_STATUS_IGNORE));
  MPI_Request_free(&request);
#endif
}
static void probe(void) { tell(MPI_Probe(MPI_ANY_SOURCE, 0, other, MPI_STATUS_IGNORE)); }
static void barrier(void) { tell(MPI_Barrier(other)); }
static void disconnect(void) { tell(MPI_Comm_disconnect(&other)); }
static void poll_any(void) {
  int found = 0, code = MPI_SUCCESS;
  for (; !found && code == MPI_SUCCESS; usleep(100))
    code = MPI_Iprobe(MPI_ANY_SOURCE, 0, other, &found, MPI_STATUS_IGNORE);
  tell(code);
}

static void stall(void) { MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void send_all(void) {
  int count;
  MPI_Comm_remote_size(other, &count);
  for (int to = 0; rank == 0 && to < count; ++to) MPI_Send(data, 1, MPI_INT, to, 0, other);
}

static void host(void) {
  char name[MPI_MAX_PROCESSOR_NAME];
  int length;
  MPI_Get_processor_name(name, &length);
  printf("%s %d on %s\n", take(), rank, name);
}

static MPI_Win window;

static void make_window(void) {
  MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, other, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
}
static void expose(void) {
  MPI_Group all;
  MPI_Win_get_group(window, &all);
  MPI_Win_post(all, 0, window);
  tell(MPI_Win_wait(window));
}

static void say(void) { puts(take()); }
static void pid(void) { printf("%d %d\n", getpid(), getppid()); }
static void nap(void) { usleep(1000 * number()); }
static void await_file(void) {
  for (const char* path = take(); access(path, F_OK) != 0;) usleep(1000);
}
static void leave(void) { exit(number()); }
static void die(void) { raise(SIGKILL); }
static void run_shell(void) { printf("status %d\n", system(take())); }
static void become(void) {
  if (seteuid(number()) != 0) abort();
}

// Lines longer than a pipe writes at once, each in two pieces.
static void chatter(void) {
  static char half[5000];
  memset(half, take()[0], sizeof half);
  for (int piece = 0; piece < 400; ++piece)
    if (write(1, half, sizeof half) < 0 || (piece % 2 == 1 && write(1, "\n", 1) < 0)) abort();
}

static const struct {
  const char* name;
  void (*take)(void);
} kSteps[] = {{"hint", hint},
              {"spawn", spawn},
              {"open", open_port},
              {"show", show_port},
              {"port", use_port},
              {"publish", publish},
              {"lookup", look_up},
              {"accept", accept_group},
              {"connect", connect_group},
              {"merge", merge},
              {"free", free_other},
              {"finalize", finalize},
              {"sum", sum},
              {"parent", has_parent},
              {"universe", universe},
              {"survive", survive},
              {"receive", receive},
              {"receive-any", receive_any},
              {"receive-partitions", receive_partitions},
              {"send-long", send_long},
              {"probe", probe},
              {"poll", poll_any},
              {"barrier", barrier},
              {"disconnect", disconnect},
              {"send", send_all},
              {"window", make_window},
              {"expose", expose},
              {"say", say},
              {"pid", pid},
              {"nap", nap},
              {"await", await_file},
              {"exit", leave},
              {"die", die},
              {"shell", run_shell},
              {"become", become},
              {"chatter", chatter},
              {"stall", stall},
              {"host", host}};

int main(int argc, char** argv) {
  setlinebuf(stdout);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&other);
  for (words = argv + 1; *words;) {
    const char* name = take();
    size_t step = 0;
    while (strcmp(kSteps[step].name, name) != 0)
      if (++step == sizeof kSteps / sizeof kSteps[0]) MPI_Abort(MPI_COMM_WORLD, 99);
    kSteps[step].take();
  }
  int finalized;
  MPI_Finalized(&finalized);
  return finalized ? 0 : MPI_Finalize();
}
