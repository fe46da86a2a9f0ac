// Each case spawns itself, and tells the two jobs apart by MPI_Comm_get_parent.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static char* this_program(void) {
  static char path[4096];
  if (!path[0]) CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
  return path;
}

static MPI_Comm parent(void) {
  MPI_Comm comm;
  MPI_Comm_get_parent(&comm);
  return comm;
}

static int attribute(int key) {
  int* value;
  int found;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  CHECK(found);
  return *value;
}

static int remote_size(MPI_Comm comm) {
  int count;
  MPI_Comm_remote_size(comm, &count);
  return count;
}

// Starts `count` more processes on the case `name`, with the variable ROLE set if `role` is not null.
static MPI_Comm spawn(const char* name, int count, MPI_Comm from, const char* role) {
  MPI_Info hints;
  MPI_Info_create(&hints);
  if (role) MPI_Info_set(hints, "env", role);
  MPI_Comm children;
  MPI_Comm_spawn(this_program(), (char*[]){(char*)name, NULL}, count, hints, 0, from, &children,
                 MPI_ERRCODES_IGNORE);
  MPI_Info_free(&hints);
  return children;
}

// The intercommunicator between the first job and `count` processes that it spawns, on either side.
static MPI_Comm other_job(const char* name, int count) {
  return parent() != MPI_COMM_NULL ? parent() : spawn(name, count, MPI_COMM_WORLD, NULL);
}

static MPI_Comm merged(MPI_Comm inter, bool high) {
  MPI_Comm all;
  MPI_Intercomm_merge(inter, high, &all);
  return all;
}

// Every member hears from every other one, and they are the processes that `labels` lists.
static void check_members(MPI_Comm comm, int label, const int* labels) {
  int gathered[kMaxRanks];
  MPI_Allgather(&label, 1, MPI_INT, gathered, 1, MPI_INT, comm);
  const int me = rank_in(comm), members = size_of(comm);
  for (int step = 0; step < members; ++step) {
    const int from = (me + members - step) % members;
    int heard;
    MPI_Sendrecv(&label, 1, MPI_INT, (me + step) % members, 0, &heard, 1, MPI_INT, from, 0, comm,
                 MPI_STATUS_IGNORE);
    CHECK_EQ(heard, labels[from]);
    CHECK_EQ(gathered[from], labels[from]);
  }
}

CASE_ON(spawned_processes_exchange_messages_with_their_parents, 1, 3) {
  const bool child = parent() != MPI_COMM_NULL;
  MPI_Comm other = parent();
  if (child) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(other, name, &length);
    CHECK_TEXT(name, "MPI_COMM_PARENT");
    CHECK(parent() == other && size == 2 && attribute(MPI_APPNUM) == 0);
  } else {
    const bool root = rank == size - 1;
    int codes[] = {kUntouched, kUntouched, kUntouched};
    MPI_Comm_spawn(root ? this_program() : NULL, root ? (char*[]){(char*)__func__, NULL} : NULL,
                   root ? 2 : -1, MPI_INFO_NULL, size - 1, MPI_COMM_WORLD, &other, codes);
    CHECK_INTS(codes, MPI_SUCCESS, MPI_SUCCESS, kUntouched);
    CHECK_EQ(remote_size(other), 2);
  }
  CHECK_EQ(rank_in(other), rank);

  const int counts[] = {0, 1, 2047, 2049, 16385, 300000};
  for (int i = 0; i < LENGTH(counts); ++i) {
    note("%d ints", counts[i]);
    int* out = seeded_ints(child * 100 + rank, counts[i]);
    MPI_Request sends[kMaxRanks];
    for (int to = 0; to < remote_size(other); ++to)
      MPI_Isend(out, counts[i], MPI_INT, to, i, other, &sends[to]);
    int sources = 0;
    for (int from = 0; from < remote_size(other); ++from) {
      int* in = blank_ints(counts[i]);
      MPI_Status status;
      MPI_Recv(in, counts[i], MPI_INT, MPI_ANY_SOURCE, i, other, &status);
      CHECK(holds(in, !child * 100 + status.MPI_SOURCE, counts[i]) && untouched(in + counts[i], 1));
      sources |= 1 << status.MPI_SOURCE;
      free(in);
    }
    CHECK_EQ(sources, (1 << remote_size(other)) - 1);
    MPI_Waitall(remote_size(other), sends, MPI_STATUSES_IGNORE);
    free(out);
  }

  int universes[kMaxRanks];
  MPI_Allgather(&(int){attribute(MPI_UNIVERSE_SIZE)}, 1, MPI_INT, universes, 1, MPI_INT, other);
  CHECK(attribute(MPI_UNIVERSE_SIZE) >= size);
  if (child && universes[0] >= size) CHECK_EQ(attribute(MPI_UNIVERSE_SIZE), universes[0]);
  MPI_Comm_disconnect(&other);
  CHECK(other == MPI_COMM_NULL && parent() == MPI_COMM_NULL);
}

CASE_ON(two_jobs_merge_and_split_like_one, 2) {
  const bool child = parent() != MPI_COMM_NULL;
  const int label = child * 10 + rank;
  MPI_Comm other = other_job(__func__, 3), all = merged(other, !child), part;
  check_members(all, label, (int[]){10, 11, 12, 0, 1});
  // With nothing to order them by, the two jobs must still agree.
  MPI_Comm tied = merged(other, false);
  const bool children_first = (rank_in(tied) == rank) == child;
  check_members(tied, label, children_first ? (int[]){10, 11, 12, 0, 1} : (int[]){0, 1, 10, 11, 12});

  MPI_Comm_split(all, rank % 2, -label, &part);
  check_members(part, label, rank % 2 ? (int[]){11, 1} : (int[]){12, 10, 0});

  // Each job has its own numbers for the other's processes, and both of these groups begin with a rank 0.
  MPI_Group everybody, chosen;
  MPI_Comm_group(all, &everybody);
  const bool first = label == 10 || label == 1;
  MPI_Group_incl(everybody, first ? 2 : 3, first ? (int[]){0, 4} : (int[]){3, 2, 1}, &chosen);
  const int* const labels = first ? (int[]){10, 1} : (int[]){0, 12, 11};
  MPI_Comm_create(all, chosen, &part);
  check_members(part, label, labels);
  MPI_Comm_create_group(all, chosen, 5, &part);
  check_members(part, label, labels);

  MPI_Request request;
  MPI_Comm_idup(other, &part, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  int sum;
  MPI_Allreduce(&label, &sum, 1, MPI_INT, MPI_SUM, part);
  CHECK_EQ(sum, child ? 1 : 33);
}

// Jobs 1 and 2 are spawned separately, and so hear of each other only through job 0.
CASE_ON(jobs_that_never_met_are_joined_through_a_third, 2) {
  const int job = parent() == MPI_COMM_NULL ? 0 : atoi(getenv("ROLE")), label = job * 10 + rank;
  MPI_Comm with_first = job == 0 ? spawn(__func__, 2, MPI_COMM_WORLD, "ROLE=1") : parent();
  // Rank 1 of job 0 has not met job 2 either.
  MPI_Comm with_second = job == 0 && rank == 0 ? spawn(__func__, 2, MPI_COMM_SELF, "ROLE=2") : parent();
  MPI_Comm local = job == 2 ? MPI_COMM_WORLD : merged(with_first, job == 0), inter;
  MPI_Intercomm_create(local, job == 2 ? 1 : 2, with_second, job == 2 ? 0 : 1, 7, &inter);
  MPI_Comm all = merged(inter, job != 2);
  check_members(all, label, (int[]){20, 21, 10, 11, 0, 1});

  MPI_Group everybody, own;
  MPI_Comm_group(all, &everybody);
  MPI_Comm_group(MPI_COMM_WORLD, &own);
  int places[2];
  MPI_Group_translate_ranks(own, 2, (int[]){0, 1}, everybody, places);
  CHECK_INTS(places, 4 - 2 * job, 5 - 2 * job);

#if MPI_VERSION >= 4
  MPI_Group halves[2];
  MPI_Group_incl(everybody, 3, (int[]){0, 2, 4}, &halves[0]);
  MPI_Group_incl(everybody, 3, (int[]){5, 3, 1}, &halves[1]);
  MPI_Intercomm_create_from_groups(halves[rank], 1, halves[!rank], 1, "halves", MPI_INFO_NULL,
                                   MPI_ERRORS_ARE_FATAL, &inter);
  check_members(merged(inter, rank), label, (int[]){20, 10, 0, 1, 11, 21});
#endif
}

CASE_ON(a_merged_communicator_grows_by_spawning_again, 1) {
  MPI_Comm all = parent() == MPI_COMM_NULL ? MPI_COMM_WORLD : merged(parent(), true);
  const int label = rank_in(all);
  while (size_of(all) < 4) {
    MPI_Comm newest;
    MPI_Comm_spawn(this_program(), (char*[]){(char*)__func__, NULL}, 1, MPI_INFO_NULL, size_of(all) - 1, all,
                   &newest, MPI_ERRCODES_IGNORE);
    all = merged(newest, false);
  }
  check_members(all, label, (int[]){0, 1, 2, 3});
}

CASE_ON(each_spawned_program_has_its_own_number_and_hints, 2) {
  if (parent() != MPI_COMM_NULL) {
    char directory[4096];
    CHECK(size == 3 && attribute(MPI_APPNUM) == (rank > 0));
    CHECK_TEXT(getenv("ROLE"), rank == 0 ? "first" : "a = b");
    CHECK_EQ(strcmp(getcwd(directory, sizeof directory), "/") == 0, rank > 0);
    return;
  }
  char* const directory = strdup(this_program());
  *strrchr(directory, '/') = 0;
  MPI_Info hints[2];
  MPI_Info_create(&hints[0]);
  MPI_Info_set(hints[0], "env", "ROLE=first");
  MPI_Info_set(hints[0], "host", "localhost");
  MPI_Info_create(&hints[1]);
  MPI_Info_set(hints[1], "env", "OTHER=\nROLE=a = b\n");
  MPI_Info_set(hints[1], "wdir", "/");
  MPI_Info_set(hints[1], "path", directory);
  char* arguments[] = {(char*)__func__, NULL};
  MPI_Comm children;
  MPI_Comm_spawn_multiple(2, (char*[]){this_program(), this_program() + strlen(directory) + 1},
                          (char**[]){arguments, arguments}, (int[]){1, 2}, hints, 0, MPI_COMM_WORLD,
                          &children, MPI_ERRCODES_IGNORE);
  CHECK_EQ(remote_size(children), 3);
  free(directory);
}

static int try_to_spawn(const char* command, int count, const char* key, const char* value, int* codes) {
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, key, value);
  MPI_Comm children = MPI_COMM_WORLD;
  const int code = MPI_Comm_spawn(command, MPI_ARGV_NULL, count, hints, 0, MPI_COMM_WORLD, &children, codes);
  CHECK(children == MPI_COMM_NULL);
  return code;
}

// The job's exit status is 0, because the program has been told and has coped.
CASE_ON(a_spawn_that_fails_is_an_error_on_every_rank, 1, 3) {
  return_errors();
  int codes[] = {kUntouched, kUntouched, kUntouched};
  CHECK_ERROR(try_to_spawn("true", 0, "a", "b", codes), MPI_ERR_ARG, "maxprocs = 0");
  CHECK_ERROR(try_to_spawn(NULL, 2, "a", "b", codes), MPI_ERR_ARG, "command is null");
  CHECK_ERROR(try_to_spawn("true", 2, "env", "A", codes), MPI_ERR_INFO_VALUE, "NAME=VALUE");
  CHECK(untouched(codes, 3));
  CHECK_ERROR(try_to_spawn("no such program", 2, "a", "b", codes), MPI_ERR_SPAWN, "'no such program'");
  CHECK_INTS(codes, MPI_ERR_SPAWN, MPI_ERR_SPAWN, kUntouched);
  CHECK_ERROR(try_to_spawn("./absent", 2, "a", "b", codes), MPI_ERR_SPAWN, "./absent", "No such file");
  CHECK_ERROR(try_to_spawn("/dev/null", 2, "a", "b", codes), MPI_ERR_SPAWN, "Permission denied");
  CHECK_ERROR(try_to_spawn("true", 2, "wdir", "/absent", codes), MPI_ERR_SPAWN, "/absent");
  CHECK_ERROR(try_to_spawn("true", 2, "a", "b", codes), MPI_ERR_SPAWN, "without calling MPI_Init");
  CHECK_ERROR(try_to_spawn("false", 1, "a", "b", codes), MPI_ERR_SPAWN, "status 1");
  CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

CASE_ON(disconnecting_waits_for_requests_that_were_freed, 1) {
  enum { kCount = 1 << 20 };
  const bool child = parent() != MPI_COMM_NULL;
  MPI_Comm other = other_job(__func__, 1), own;
  MPI_Comm_dup(MPI_COMM_SELF, &own);
  MPI_Comm* const comms[] = {&other, &own};
  for (int i = 0; i < 2; ++i) {
    int *out = seeded_ints(child, kCount), *in = blank_ints(kCount);
    MPI_Request request;
    MPI_Irecv(in, kCount, MPI_INT, 0, 0, *comms[i], &request);
    MPI_Request_free(&request);
    MPI_Isend(out, kCount, MPI_INT, 0, 0, *comms[i], &request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(comms[i]);
    memset(out, 0, kCount * sizeof *out);
    CHECK(holds(in, i == 0 ? !child : child, kCount));
    free(in);
    free(out);
  }
}

CASE_ON(freeing_disconnecting_and_finalizing_meet_each_other, 2) {
  const bool child = parent() != MPI_COMM_NULL;
  MPI_Comm other = other_job(__func__, 2);
  for (int way = 0; way < 4; ++way) {
    MPI_Comm copy;
    MPI_Comm_dup(other, &copy);
    ((way >> child & 1) ? MPI_Comm_disconnect : MPI_Comm_free)(&copy);
  }
  if (child) MPI_Comm_disconnect(&other);
}

CASE_ON(two_jobs_share_a_window_and_a_file, 2) {
  const bool child = parent() != MPI_COMM_NULL;
  MPI_Comm other = other_job(__func__, 2), all = merged(other, child);
  const int me = rank_in(all);
  int cells[] = {0, 0, 0, 0};
  MPI_Win window;
  MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, all, &window);
  MPI_Win_fence(0, window);
  const int mark = 10 + me;
  for (int to = 0; to < 4; ++to) MPI_Put(&mark, 1, MPI_INT, to, me, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK_INTS(cells, 10, 11, 12, 13);
  MPI_Win_free(&window);

  MPI_File file;
  MPI_File_open(all, "of two jobs", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                &file);
  CHECK_EQ(MPI_File_write_at_all(file, (3 - me) * (MPI_Offset)sizeof me, &me, 1, MPI_INT, MPI_STATUS_IGNORE),
           MPI_SUCCESS);
  MPI_File_sync(file);
  MPI_Barrier(all);
  MPI_File_read_at_all(file, 0, cells, 4, MPI_INT, MPI_STATUS_IGNORE);
  CHECK_INTS(cells, 3, 2, 1, 0);
  MPI_File_close(&file);
  MPI_Comm_disconnect(&all);
  MPI_Comm_disconnect(&other);
}

#if MPI_VERSION >= 4
BARE_CASE(a_session_spawns_a_job_that_uses_only_sessions, 2) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group group;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm own;
  MPI_Comm_create_from_group(group, "own", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);
  const bool child = parent() != MPI_COMM_NULL;
  MPI_Comm other = child ? parent() : spawn(__func__, 1, own, NULL);
  check_members(merged(other, child), child * 10 + rank_in(own), (int[]){0, 1, 10});
  MPI_Session_finalize(&session);
}
#endif

static void* spawn_and_ask(void* comm) {
  MPI_Comm child = spawn("threads_spawn_at_the_same_time", 1, *(MPI_Comm*)comm, NULL);
  const int question = (int)((uintptr_t)comm % 1000);
  int answer;
  MPI_Sendrecv(&question, 1, MPI_INT, 0, 0, &answer, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
  CHECK_EQ(answer, question + 1);
  MPI_Comm_disconnect(&child);
  return NULL;
}

THREADED_CASE(threads_spawn_at_the_same_time, 1) {
  MPI_Comm comms[4] = {parent()};
  if (comms[0] != MPI_COMM_NULL) {
    int question;
    MPI_Recv(&question, 1, MPI_INT, 0, 0, comms[0], MPI_STATUS_IGNORE);
    MPI_Send(&(int){question + 1}, 1, MPI_INT, 0, 0, comms[0]);
    return;
  }
  pthread_t threads[LENGTH(comms)];
  this_program();
  for (int i = 0; i < LENGTH(comms); ++i) MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
  for (int i = 0; i < LENGTH(comms); ++i) pthread_create(&threads[i], NULL, spawn_and_ask, &comms[i]);
  for (int i = 0; i < LENGTH(comms); ++i) pthread_join(threads[i], NULL);
}
