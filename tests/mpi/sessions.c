// Sessions: alone, one after another, several at once, and beside the world model.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "check.h"

#if MPI_VERSION >= 4
typedef struct {
  MPI_Session session;
  MPI_Comm comm;
} Library;

static Library open_library(const char* set, const char* tag) {
  Library library;
  MPI_Group group;
  CHECK_EQ(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &library.session), MPI_SUCCESS);
  CHECK_EQ(MPI_Group_from_session_pset(library.session, set, &group), MPI_SUCCESS);
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &library.comm);
  MPI_Group_free(&group);
  return library;
}

static void close_library(Library library) {
  MPI_Comm_free(&library.comm);
  CHECK_EQ(MPI_Session_finalize(&library.session), MPI_SUCCESS);
  CHECK(library.session == MPI_SESSION_NULL);
}

static void check_works(MPI_Comm comm) {
  int sum = rank_in(comm) + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQ(sum, size_of(comm) * (size_of(comm) + 1) / 2);
}

static void check_world(int initialized, int finalized) {
  int flags[2];
  MPI_Initialized(&flags[0]);
  MPI_Finalized(&flags[1]);
  CHECK_INTS(flags, initialized, finalized);
}

BARE_CASE(sessions_follow_and_overlap_each_other, 1, 3) {
  for (int round = 0; round < 3; ++round) {
    const Library first = open_library("mpi://WORLD", "first"),
                  second = open_library("mpi://WORLD", "second");
    check_works(first.comm);
    close_library(first);
    check_works(second.comm);
    close_library(second);
    check_world(0, 0);
  }
}

BARE_CASE(sessions_come_before_around_and_after_the_world_model, 1, 3) {
  close_library(open_library("mpi://WORLD", "before"));
  const Library around = open_library("mpi://WORLD", "around");
  MPI_Init(NULL, NULL);
  check_world(1, 0);
  CHECK_EQ(size_of(around.comm), size_of(MPI_COMM_WORLD));
  check_works(around.comm);
  MPI_Finalize();
  check_world(1, 1);
  check_works(around.comm);
  close_library(around);
  const Library after = open_library("mpi://WORLD", "after");
  check_works(after.comm);
  close_library(after);
}

CASE_ON(a_session_leaves_the_world_model_as_it_was, 2) {
  int level;
  close_library(open_library("mpi://WORLD", "inside"));
  MPI_Query_thread(&level);
  CHECK_EQ(level, MPI_THREAD_SINGLE);
  check_works(MPI_COMM_WORLD);
}

static void* use_own_session(void* tag) {
  for (int round = 0; round < 20; ++round) {
    const Library library = open_library("mpi://WORLD", tag);
    check_works(library.comm);
    close_library(library);
  }
  return NULL;
}

BARE_CASE(threads_open_the_first_sessions_at_once, 1, 2) {
  char* tags[] = {"a", "b", "c", "d"};
  pthread_t threads[LENGTH(tags)];
  for (int i = 0; i < LENGTH(tags); ++i)
    CHECK_EQ(pthread_create(&threads[i], NULL, use_own_session, tags[i]), 0);
  for (int i = 0; i < LENGTH(tags); ++i) pthread_join(threads[i], NULL);
}

BARE_CASE(ranks_may_end_without_a_session_while_another_has_one, 3) {
  const char* launched_as = getenv("PMI_RANK");
  CHECK(launched_as);
  if (strcmp(launched_as, "0") != 0) return;
  const Library library = open_library("mpi://SELF", "alone");
  usleep(500000);
  CHECK_EQ(size_of(library.comm), 1);
  close_library(library);
}

// Scripted.
DEFINE_CASE(a_rank_fails_between_two_sessions, kBare) {
  const Library first = open_library("mpi://WORLD", "first");
  const bool fails = rank_in(first.comm) == 1;
  close_library(first);
  if (fails) exit(7);
  check_works(open_library("mpi://WORLD", "second").comm);
}

BARE_CASE(the_last_session_ends_after_its_freed_sends_have_left, 2) {
  enum { kCount = 1 << 20 };
  const Library library = open_library("mpi://WORLD", "sends");
  const bool sends = rank_in(library.comm) == 0;
  int* data = sends ? seeded_ints(1, kCount) : blank_ints(kCount);
  if (sends) {
    MPI_Request request;
    MPI_Isend(data, kCount, MPI_INT, 1, 0, library.comm, &request);
    MPI_Request_free(&request);
  } else {
    usleep(100000);
    MPI_Recv(data, kCount, MPI_INT, 0, 0, library.comm, MPI_STATUS_IGNORE);
    CHECK(holds(data, 1, kCount));
  }
  close_library(library);
  free(data);
}

BARE_CASE(cancelling_a_send_whose_receiver_has_exited_fails_and_returns, 2) {
  const Library library = open_library("mpi://WORLD", "brief");
  if (rank_in(library.comm) == 1) {
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, library.comm, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, library.comm);
  } else {
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Isend(NULL, 0, MPI_INT, 1, 0, library.comm, &request);
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, library.comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < 50; ++i, usleep(1000)) MPI_Iprobe(1, 0, library.comm, &cancelled, &status);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(!cancelled);
  }
  close_library(library);
}

BARE_CASE(cancelling_a_send_that_an_exited_receiver_never_took_succeeds, 2) {
  const Library library = open_library("mpi://WORLD", "brief");
  MPI_Comm node;
  int near;
  MPI_Comm_split_type(library.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &near);
  MPI_Comm_free(&node);
  if (rank_in(library.comm) == 0 && near == 2) {
    static char data[1 << 22];
    MPI_Request requests[2];
    MPI_Issend(NULL, 0, MPI_INT, 1, 0, library.comm, &requests[0]);
    MPI_Isend(data, sizeof data, MPI_BYTE, 1, 0, library.comm, &requests[1]);
    usleep(50000);
    for (int i = 0; i < 2; ++i) {
      MPI_Status status;
      int cancelled;
      MPI_Cancel(&requests[i]);
      MPI_Wait(&requests[i], &status);
      MPI_Test_cancelled(&status, &cancelled);
      CHECK(cancelled);
    }
  }
  close_library(library);
}

CASE_ON(process_sets_have_names_and_sizes, 3) {
  const Library library = open_library("mpi://SELF", "sets");
  int sets, room = 0, found;
  char name[16], expected[16];
  MPI_Info info;
  MPI_Session_get_num_psets(library.session, MPI_INFO_NULL, &sets);
  CHECK_EQ(sets, 2);
  MPI_Session_get_nth_pset(library.session, MPI_INFO_NULL, 0, &room, NULL);
  CHECK_EQ(room, sizeof "mpi://WORLD");
  room = 8;
  MPI_Session_get_nth_pset(library.session, MPI_INFO_NULL, 1, &room, name);
  CHECK_TEXT(name, "mpi://S");
  MPI_Session_get_pset_info(library.session, "mpi://WORLD", &info);
  MPI_Info_get(info, "mpi_size", sizeof name - 1, name, &found);
  snprintf(expected, sizeof expected, "%d", size);
  CHECK_TEXT(name, expected);
  MPI_Info_free(&info);
  CHECK_ERROR(MPI_Session_get_nth_pset(library.session, MPI_INFO_NULL, 2, &room, name), MPI_ERR_ARG, "n = 2");
  close_library(library);
}

static struct {
  MPI_Session session;
  int code;
} handled;

static void handle(MPI_Session* session, int* code, ...) { handled.session = *session, handled.code = *code; }

BARE_CASE(a_failure_goes_to_the_handler_of_its_session, 1) {
  MPI_Errhandler handler;
  MPI_Session session;
  MPI_Group group;
  MPI_Info info;
  MPI_Session_create_errhandler(handle, &handler);
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "many");
  CHECK_ERROR(MPI_Session_init(info, handler, &session), MPI_ERR_INFO_VALUE, "many");
  CHECK(handled.session == MPI_SESSION_NULL && class_of(handled.code) == MPI_ERR_INFO_VALUE);
  MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
  CHECK_EQ(MPI_Session_init(info, handler, &session), MPI_SUCCESS);
  MPI_Info_free(&info), MPI_Errhandler_free(&handler);
  CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG, "mpi://MOON");
  CHECK(handled.session == session && class_of(handled.code) == MPI_ERR_ARG);
  MPI_Session_call_errhandler(session, MPI_ERR_IO);
  CHECK_EQ(handled.code, MPI_ERR_IO);
  MPI_Session_finalize(&session);
}
#endif

#if MPI_VERSION >= 5
CASE_ON(the_buffer_of_a_session_serves_what_derives_from_it_alone, 2) {
  return_errors();
  const Library library = open_library("mpi://WORLD", "buffer");
  MPI_Comm split, made;
  MPI_Group group, part;
  MPI_Comm_split(library.comm, 0, 0, &split);
  MPI_Comm_group(split, &group);
  MPI_Group_incl(group, 2, (int[]){0, 1}, &part);
  MPI_Comm_create_from_group(part, "part", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
  int space[1024], received, room;
  void* detached;
  MPI_Session_attach_buffer(library.session, space, sizeof space);
  MPI_Bsend(&rank, 1, MPI_INT, next, 0, made);
  CHECK_ERROR(MPI_Bsend(&rank, 1, MPI_INT, next, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER, "no buffer");
  MPI_Recv(&received, 1, MPI_INT, previous, 0, made, MPI_STATUS_IGNORE);
  MPI_Session_detach_buffer(library.session, &detached, &room);
  CHECK(received == previous && detached == space && room == sizeof space);
  MPI_Group_free(&group), MPI_Group_free(&part), MPI_Comm_free(&split), MPI_Comm_free(&made);
  close_library(library);
}
#endif
