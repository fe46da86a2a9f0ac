// What the bindings translate or check, seen from a program of two ranks. Its argument names the case to run.
#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == MPI_SUCCESS)
#define FAILS(call, error_class, words) check(fails_with(call, error_class, words), #call, __LINE__)

static int rank;
static int other;

static void check(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "boundary.c:%d: %s\n", line, what);
  exit(1);
}

static int fails_with(int code, int expected_class, const char* words) {
  char message[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  MPI_Error_string(code, message, &length);
  if (error_class == expected_class && strstr(message, words)) return 1;
  fprintf(stderr, "got \"%s\"\n", message);
  return 0;
}

static int count_of(const MPI_Status* status, MPI_Datatype type) {
  int count = -1;
  OK(MPI_Get_count(status, type, &count));
  return count;
}

static void statuses_stay_inside_their_layout(void) {
  int out[3] = {1, 2, 3};
  int in[4];
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Status statuses[4];
  MPI_Status untouched;
  memset(statuses, 0x55, sizeof statuses);
  memset(&untouched, 0x55, sizeof untouched);
  OK(MPI_Irecv(in, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]));
  OK(MPI_Irecv(NULL, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]));
  OK(MPI_Send(out, 3, MPI_INT, other, 9, WORLD));
  OK(MPI_Waitall(3, requests, statuses));
  CHECK(statuses[0].MPI_SOURCE == other && statuses[0].MPI_TAG == 9 && count_of(statuses, MPI_INT) == 3);
  CHECK(statuses[0].MPI_ERROR == untouched.MPI_ERROR && count_of(statuses, MPI_DOUBLE) == MPI_UNDEFINED);
  CHECK(statuses[1].MPI_SOURCE == MPI_ANY_SOURCE && statuses[1].MPI_TAG == MPI_ANY_TAG);
  CHECK(statuses[2].MPI_SOURCE == MPI_PROC_NULL && count_of(&statuses[2], MPI_INT) == 0);
  CHECK(memcmp(&statuses[3], &untouched, sizeof untouched) == 0 && requests[0] == MPI_REQUEST_NULL);

  MPI_Count elements = 0;
  int cancelled = 0;
  OK(MPI_Status_set_elements_x(statuses, MPI_INT, 1LL << 40));
  OK(MPI_Status_set_cancelled(statuses, 1));
  OK(MPI_Get_elements_x(statuses, MPI_INT, &elements));
  OK(MPI_Test_cancelled(statuses, &cancelled));
  CHECK(elements == 1LL << 40 && cancelled && count_of(statuses, MPI_INT) == MPI_UNDEFINED);
}

static int attribute(int keyval) {
  int* value = NULL;
  int found = 0;
  OK(MPI_Comm_get_attr(WORLD, keyval, &value, &found));
  CHECK(found);
  return *value;
}

static void results_use_the_programs_constants(void) {
  const int ranks[2] = {MPI_PROC_NULL, other};
  int dims = 2, periodic = 0, below, above, value, translated[2], unused;
  MPI_Comm line;
  MPI_Group world, self;
  MPI_Datatype vector;
  OK(MPI_Cart_create(WORLD, 1, &dims, &periodic, 0, &line));
  OK(MPI_Cart_shift(line, 0, 1, &below, &above));
  CHECK((rank == 0 ? below : above) == MPI_PROC_NULL);
  CHECK(MPI_Topo_test(line, &value) == MPI_SUCCESS && value == MPI_CART);
  CHECK(MPI_Topo_test(WORLD, &value) == MPI_SUCCESS && value == MPI_UNDEFINED);
  CHECK(MPI_Comm_compare(WORLD, line, &value) == MPI_SUCCESS && value == MPI_CONGRUENT);
  CHECK(MPI_Query_thread(&value) == MPI_SUCCESS && value == MPI_THREAD_FUNNELED);
  OK(MPI_Comm_group(WORLD, &world));
  OK(MPI_Comm_group(MPI_COMM_SELF, &self));
  OK(MPI_Group_translate_ranks(world, 2, ranks, self, translated));
  CHECK(translated[0] == MPI_PROC_NULL && translated[1] == MPI_UNDEFINED);
  CHECK(MPI_Group_difference(world, world, &self) == MPI_SUCCESS && self == MPI_GROUP_EMPTY);
  OK(MPI_Type_vector(2, 1, 2, MPI_INT, &vector));
  OK(MPI_Type_get_envelope(vector, &unused, &unused, &unused, &value));
  CHECK(value == MPI_COMBINER_VECTOR);
  char name[MPI_MAX_OBJECT_NAME];
  CHECK(MPI_Comm_get_name(MPI_COMM_NULL, name, &value) == MPI_SUCCESS && strcmp(name, "MPI_COMM_NULL") == 0);
  CHECK(attribute(MPI_IO) == MPI_ANY_SOURCE && attribute(MPI_HOST) == MPI_PROC_NULL);
  CHECK(attribute(MPI_TAG_UB) >= 32767 && attribute(MPI_LASTUSEDCODE) == MPI_ERR_LASTCODE);
  OK(MPI_Dist_graph_create_adjacent(WORLD, 1, &other, MPI_UNWEIGHTED, 1, &other, MPI_UNWEIGHTED,
                                    MPI_INFO_NULL, 0, &line));
  CHECK(MPI_Dist_graph_neighbors_count(line, &unused, &unused, &value) == MPI_SUCCESS && !value);
}

static MPI_Comm seen_comm;
static MPI_Datatype seen_type;

static void add(void* in, void* inout, int* length, MPI_Datatype* type) {
  seen_type = *type;
  for (int i = 0; i < *length; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

static int note_deletion(MPI_Comm comm, int keyval, void* value, void* state) {
  seen_comm = comm;
  return keyval != MPI_KEYVAL_INVALID && value == state ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static void note_error(MPI_Comm* comm, int* code, ...) { seen_comm = *code ? *comm : MPI_COMM_NULL; }

static void callbacks_get_the_programs_handles(void) {
  int one = 1, sum = 1, keyval, found;
  void* value;
  MPI_Op op;
  OK(MPI_Op_create(add, 1, &op));
  OK(MPI_Reduce_local(&one, &sum, 1, MPI_INT, op));
  CHECK(sum == 2 && seen_type == MPI_INT);

  MPI_Comm copy;
  OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &keyval, &one));
  OK(MPI_Comm_set_attr(WORLD, keyval, &one));
  OK(MPI_Comm_dup(WORLD, &copy));
  CHECK(MPI_Comm_get_attr(copy, keyval, &value, &found) == MPI_SUCCESS && found && value == &one);
  CHECK(MPI_Comm_delete_attr(WORLD, keyval) == MPI_SUCCESS && seen_comm == WORLD);

  MPI_Errhandler handler, same;
  MPI_Request request;
  OK(MPI_Comm_create_errhandler(note_error, &handler));
  OK(MPI_Comm_set_errhandler(copy, handler));
  CHECK(MPI_Comm_get_errhandler(copy, &same) == MPI_SUCCESS && same == handler);
  OK(MPI_Errhandler_free(&same));
  OK(MPI_Errhandler_free(&handler));
  OK(MPI_Irecv(NULL, 0, MPI_INT, other, 0, copy, &request));
  OK(MPI_Send(&one, 1, MPI_INT, other, 0, copy));
  FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "MPI_Wait");
  CHECK(seen_comm == copy);
}

#ifdef MPI_ABI_VERSION
#define TO_INT(kind, handle) MPI_##kind##_toint(handle)
#define FROM_INT(kind, integer) MPI_##kind##_fromint(integer)
#else
#define TO_INT(kind, handle) MPI_##kind##_c2f(handle)
#define FROM_INT(kind, integer) MPI_##kind##_f2c(integer)
#endif
#define SURVIVES(kind, handle) (FROM_INT(kind, TO_INT(kind, handle)) == (handle))

static void handles_survive_as_integers(void) {
  MPI_Comm copy;
  MPI_Request request;
  OK(MPI_Comm_dup(WORLD, &copy));
  OK(MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request));
  CHECK(SURVIVES(Comm, copy) && SURVIVES(Comm, WORLD) && SURVIVES(Comm, MPI_COMM_NULL));
  CHECK(SURVIVES(Request, request) && SURVIVES(Request, MPI_REQUEST_NULL) && SURVIVES(File, MPI_FILE_NULL));
  CHECK(SURVIVES(Type, MPI_DOUBLE_INT) && SURVIVES(Op, MPI_SUM) && SURVIVES(Message, MPI_MESSAGE_NO_PROC));
#ifndef MPI_ABI_VERSION
  MPI_Status status, back;
  MPI_Fint fortran[sizeof status / sizeof(MPI_Fint)];
  OK(MPI_Sendrecv_replace(&other, 1, MPI_INT, rank, 5, rank, 5, WORLD, &status));
  OK(MPI_Status_c2f(&status, fortran));
  OK(MPI_Status_f2c(fortran, &back));
  CHECK(back.MPI_SOURCE == rank && back.MPI_TAG == 5 && count_of(&back, MPI_INT) == 1);
#endif
}

static void bad_arguments_are_named(void) {
  int value = 0;
  MPI_Comm comm, freed, garbage;
  MPI_Datatype type, predefined = MPI_INT;
  MPI_Request requests[2] = {MPI_REQUEST_NULL};
  OK(MPI_Comm_dup(WORLD, &comm));
  freed = comm;
  OK(MPI_Comm_free(&comm));
  memset(&garbage, 0x71, sizeof(MPI_Comm));
  memset(&requests[1], 0x71, sizeof(MPI_Request));
  OK(MPI_Type_contiguous(2, MPI_INT, &type));
  FAILS(MPI_Barrier(comm), MPI_ERR_COMM, "MPI_Barrier: comm is MPI_COMM_NULL");
  FAILS(MPI_Barrier(freed), MPI_ERR_COMM, "freed");
  FAILS(MPI_Barrier(garbage), MPI_ERR_COMM, "comm = 0x71717171");
  FAILS(MPI_Barrier((MPI_Comm)type), MPI_ERR_COMM, "not a valid communicator");
  FAILS(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST, "requests[1] = 0x71717171");
  FAILS(MPI_Send(&value, -5, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "count = -5");
  FAILS(MPI_Send(&value, 1, type, 0, 0, WORLD), MPI_ERR_TYPE, "not been committed");
  FAILS(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "datatype is MPI_DATATYPE_NULL");
  FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "buf is a null pointer");
  FAILS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "buf is MPI_IN_PLACE");
  FAILS(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest = -");
  FAILS(MPI_Send(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag = -");
  FAILS(MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request is a null pointer");
  FAILS(MPI_Bcast(&value, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT, "root = -");
  FAILS(MPI_Type_free(&predefined), MPI_ERR_TYPE, "MPI_INT");
  FAILS(MPI_Free_mem(&value), MPI_ERR_BASE, "did not come from MPI_Alloc_mem");
#ifdef MPIX_ERR_REVOKED
  CHECK(MPI_Error_class(MPIX_ERR_REVOKED, &value) == MPI_SUCCESS && value == MPIX_ERR_REVOKED);
#endif
  FAILS(MPI_Error_class(-77, &value), MPI_ERR_ARG, "errorcode = -77");
  OK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, other, 0, NULL, 0, MPI_DATATYPE_NULL, other, 0, WORLD,
                  MPI_STATUS_IGNORE));
}

static void a_failure_among_many_is_in_its_status(void) {
  int out[2] = {0};
  int in[3];
  MPI_Request requests[3];
  MPI_Status statuses[3];
  memset(statuses, 0x55, sizeof statuses);
  for (int i = 0; i < 3; ++i) OK(MPI_Irecv(&in[i], 1, MPI_INT, other, i, WORLD, &requests[i]));
  for (int i = 0; i < 3; ++i) OK(MPI_Send(out, i == 1 ? 2 : 1, MPI_INT, other, i, WORLD));
  const int code = MPI_Waitall(3, requests, statuses);
  CHECK(code == MPI_ERR_IN_STATUS && fails_with(code, MPI_ERR_IN_STATUS, "requests[1]"));
  CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[2].MPI_ERROR == MPI_SUCCESS);
  FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "");
}

static void waitany_reports_each_of_many_requests_once(void) {
  enum { kMany = 50000 };
  static MPI_Request requests[kMany];
  static int values[kMany];
  int index = 0;
  for (int i = 0; i < kMany; ++i) OK(MPI_Irecv(&values[i], 1, MPI_INT, rank, i, WORLD, &requests[i]));
  for (int i = kMany; i-- > 0;) {
    OK(MPI_Send(&i, 1, MPI_INT, rank, i, WORLD));
    OK(MPI_Waitany(kMany, requests, &index, MPI_STATUS_IGNORE));
    CHECK(index == i && values[i] == i && requests[i] == MPI_REQUEST_NULL);
  }
  CHECK(MPI_Waitany(kMany, requests, &index, MPI_STATUS_IGNORE) == MPI_SUCCESS && index == MPI_UNDEFINED);
}

static void removed_functions_still_work(void) {
#ifndef MPI_ABI_VERSION
  int lengths[2] = {1, 1};
  MPI_Aint displacements[2] = {0, 16}, extent = 0;
  MPI_Datatype members[2] = {MPI_INT, MPI_DOUBLE}, type;
  MPI_Errhandler handler;
  OK(MPI_Type_struct(2, lengths, displacements, members, &type));
  CHECK(MPI_Type_extent(type, &extent) == MPI_SUCCESS && extent == 24);
  CHECK(MPI_Address(lengths, &extent) == MPI_SUCCESS && extent == (MPI_Aint)lengths);
  CHECK(MPI_Errhandler_get(WORLD, &handler) == MPI_SUCCESS && handler == MPI_ERRORS_RETURN);
#endif
  int found = 0;
  void* value;
  CHECK(MPI_Attr_get(WORLD, MPI_TAG_UB, &value, &found) == MPI_SUCCESS && found);
}

#define CASE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} kCases[] = {
    CASE(statuses_stay_inside_their_layout),
    CASE(results_use_the_programs_constants),
    CASE(callbacks_get_the_programs_handles),
    CASE(handles_survive_as_integers),
    CASE(bad_arguments_are_named),
    CASE(a_failure_among_many_is_in_its_status),
    CASE(waitany_reports_each_of_many_requests_once),
    CASE(removed_functions_still_work),
};

int main(int argc, char** argv) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int value = 0;
  MPI_Info early;
  OK(MPI_Info_create(&early));
  OK(MPI_Info_set(early, "made", "before MPI_Init"));
  OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &value));
  OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(WORLD, &rank));
  other = 1 - rank;
  size_t i = 0;
  while (strcmp(kCases[i].name, argv[1]) != 0) CHECK(++i < sizeof kCases / sizeof *kCases);
  kCases[i].run();
  OK(MPI_Finalize());
  CHECK(MPI_Info_get_nkeys(early, &value) == MPI_SUCCESS && value == 1);
  OK(MPI_Get_library_version(version, &value));
  printf("passed on %s\n", strstr(version, "Shoal") ? "Shoal" : version);
  return 0;
}
