// Generalised requests: which callback runs when, and what becomes of its result.
#include <pthread.h>
#include <unistd.h>

#include "check.h"

typedef struct {
  char calls[16];  // a letter for each callback so far; 'C' is a cancel after completion
  int query_result, free_result;
} Work;

static void add_call(Work* work, char letter) { work->calls[strlen(work->calls)] = letter; }

static int query(void* state, MPI_Status* status) {
  Work* work = state;
  add_call(work, 'q');
  status->MPI_SOURCE = MPI_UNDEFINED;
  status->MPI_TAG = 7;
  MPI_Status_set_elements(status, MPI_INT, 3);
  MPI_Status_set_cancelled(status, strchr(work->calls, 'c') != NULL);
  return work->query_result;
}

static int release(void* state) {
  add_call(state, 'f');
  return ((Work*)state)->free_result;
}

static int cancel(void* state, int complete) {
  add_call(state, complete ? 'C' : 'c');
  return MPI_SUCCESS;
}

static MPI_Request begin(Work* work) {
  MPI_Request request;
  MPI_Grequest_start(query, release, cancel, work, &request);
  return request;
}

CASE_ON(a_generalized_request_reports_what_its_query_function_says, 1) {
  Work work = {0};
  MPI_Request request = begin(&work);
  MPI_Status status;
  int flag;
  MPI_Test(&request, &flag, &status);
  CHECK(!flag);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Cancel(&request);
  MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  CHECK(flag);
  CHECK_TEXT(work.calls, "cCq");
  MPI_Wait(&request, &status);
  CHECK_TEXT(work.calls, "cCqqf");
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag && request == MPI_REQUEST_NULL && status.MPI_SOURCE == MPI_UNDEFINED && status.MPI_TAG == 7);
  CHECK_EQ(count_of(&status, MPI_INT), 3);
}

CASE_ON(a_generalized_request_is_released_by_the_later_of_free_and_complete, 1) {
  return_errors();
  Work early = {0}, late = {0};
  MPI_Request request = begin(&early), copy = request;
  MPI_Request_free(&request);
  request = copy;
  CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST, "freed");
  CHECK_TEXT(early.calls, "");
  CHECK_EQ(MPI_Grequest_complete(copy), MPI_SUCCESS);
  CHECK_TEXT(early.calls, "f");
  CHECK_ERROR(MPI_Grequest_complete(copy), MPI_ERR_REQUEST, "freed");

  request = begin(&late);
  MPI_Grequest_complete(request);
  CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "complete already");
  MPI_Request_free(&request);
  CHECK_TEXT(late.calls, "f");

  MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "MPI_Grequest_start");
  MPI_Request_free(&request);
}

CASE_ON(the_failures_of_generalized_requests_reach_their_statuses, 1) {
  return_errors();
  Work works[] = {
      {.calls = ""}, {.query_result = MPI_ERR_IO}, {.free_result = MPI_ERR_BUFFER}, {.calls = ""}};
  MPI_Request requests[LENGTH(works)];
  MPI_Status statuses[LENGTH(works)];
  for (int i = 0; i < LENGTH(works); ++i) MPI_Grequest_complete(requests[i] = begin(&works[i]));
  CHECK_ERROR(MPI_Waitall(LENGTH(works), requests, statuses), MPI_ERR_IN_STATUS, "query");
  int classes[LENGTH(works)];
  for (int i = 0; i < LENGTH(works); ++i) {
    CHECK_TEXT(works[i].calls, "qf");
    classes[i] = class_of(statuses[i].MPI_ERROR);
  }
  CHECK_INTS(classes, MPI_SUCCESS, MPI_ERR_IO, MPI_ERR_BUFFER, MPI_SUCCESS);
}

static void* complete_late(void* request) {
  usleep(1500000);  // longer than a deadlock takes to prove
  MPI_Grequest_complete(*(MPI_Request*)request);
  return NULL;
}

THREADED_CASE(another_thread_ends_a_long_wait_for_a_generalized_request, 2) {
  if (rank == 0) {
    Work work = {0};
    MPI_Request request = begin(&work), copy = request;
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, complete_late, &copy), 0);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    CHECK_TEXT(work.calls, "qf");
    pthread_join(thread, NULL);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}
