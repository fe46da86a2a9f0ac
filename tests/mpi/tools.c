// The tool information interface.
#include "check.h"

static void start_tools(void) {
  int provided;
  CHECK_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided), MPI_SUCCESS);
}

BARE_CASE(a_tool_reads_settings_before_init_and_protocol_sizes_after, 2) {
  int index, count, before, after, room = 0;
  CHECK_EQ(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
  setenv("SHOAL_CC", "some-cc", 1);
  start_tools();
  char text[32];
  MPI_Datatype type;
  MPI_T_cvar_handle handle;
  CHECK_EQ(MPI_T_cvar_get_index("SHOAL_CC", &index), MPI_SUCCESS);
  MPI_T_cvar_get_info(index, NULL, &room, NULL, &type, NULL, NULL, NULL, NULL, NULL);
  CHECK(type == MPI_CHAR && room == sizeof "SHOAL_CC");
  MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
  CHECK_EQ(count, sizeof "some-cc");
  MPI_T_cvar_read(handle, text);
  CHECK_TEXT(text, "some-cc");
  CHECK_EQ(MPI_T_cvar_write(handle, "other"), MPI_T_ERR_CVAR_SET_NEVER);
  MPI_T_cvar_handle stale = handle;
  MPI_T_cvar_handle_free(&handle);
  CHECK(handle == MPI_T_CVAR_HANDLE_NULL && MPI_T_cvar_read(stale, text) == MPI_T_ERR_INVALID_HANDLE);
  CHECK_EQ(MPI_T_cvar_get_index("shoal_eager_bytes", &index), MPI_T_ERR_INVALID_NAME);

  MPI_T_category_changed(&before);
  MPI_Init(NULL, NULL);
  MPI_T_category_changed(&after);
  CHECK(after > before);
  unsigned long long bytes = 0;
  CHECK_EQ(MPI_T_cvar_get_index("shoal_eager_bytes", &index), MPI_SUCCESS);
  MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
  MPI_T_cvar_read(handle, &bytes);
  CHECK(count == 1 && bytes >= 1024);
  int category, first;
  MPI_T_category_get_index("shoal_protocols", &category);
  MPI_T_category_get_cvars(category, 1, &first);
  CHECK_EQ(first, index);
  MPI_Finalize();
  CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
  CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

static int level_of(MPI_T_pvar_session session, const char* name) {
  int index, count;
  unsigned long long value;
  MPI_T_pvar_handle handle;
  CHECK_EQ(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_LEVEL, &index), MPI_SUCCESS);
  MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
  CHECK_EQ(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
  CHECK_EQ(MPI_T_pvar_stop(session, handle), MPI_T_ERR_PVAR_NO_STARTSTOP);
  CHECK_EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
  MPI_T_pvar_handle_free(session, &handle);
  return (int)value;
}

CASE_ON(a_tool_sees_the_lengths_of_the_queues, 1) {
  enum { kMessages = 100, kReceives = 3 };  // enough messages that some are filed by their envelopes
  start_tools();
  MPI_T_pvar_session session;
  MPI_T_pvar_session_create(&session);
  MPI_Request requests[kReceives];
  for (int tag = 0; tag < kMessages; ++tag) MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
  MPI_Probe(0, kMessages - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < kReceives; ++i) MPI_Irecv(NULL, 0, MPI_INT, 0, kMessages, MPI_COMM_WORLD, &requests[i]);
  CHECK_EQ(level_of(session, "shoal_unexpected_messages"), kMessages);
  CHECK_EQ(level_of(session, "shoal_posted_receives"), kReceives);
  for (int tag = 0; tag < kMessages; ++tag)
    MPI_Recv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < kReceives; ++i) MPI_Send(NULL, 0, MPI_INT, 0, kMessages, MPI_COMM_WORLD);
  MPI_Waitall(kReceives, requests, MPI_STATUSES_IGNORE);
  CHECK_EQ(level_of(session, "shoal_unexpected_messages") + level_of(session, "shoal_posted_receives"), 0);
  MPI_T_pvar_session stale = session;
  MPI_T_pvar_session_free(&session);
  CHECK_EQ(MPI_T_pvar_session_free(&stale), MPI_T_ERR_INVALID_SESSION);
  MPI_T_finalize();
}
