// MPICH's extensions.
#include "check.h"

#if defined(MPICH) || defined(MPI_ABI_VERSION)
// Not every header that they can be called with declares them.
typedef int Poll(void* state, MPI_Status* status);
typedef void Combine(void* in, void* inout, MPI_Count count, MPI_Datatype type, void* state);
typedef void Handler(MPI_Comm comm, int code, void* state);
__attribute__((weak)) int MPIX_Op_create_x(Combine*, void (*)(void*), int, void*, MPI_Op*);
__attribute__((weak)) int MPIX_Comm_create_errhandler_x(Handler*, void (*)(void*), void*, MPI_Errhandler*);
#ifndef MPICH
int MPIX_Grequest_class_create(MPI_Grequest_query_function*, MPI_Grequest_free_function*,
                               MPI_Grequest_cancel_function*, Poll*, void*, int*);
int MPIX_Grequest_class_allocate(int, void*, MPI_Request*);
#endif

typedef struct {
  MPI_Request request, inner;
  int result;
} Wrapper;

static int poll_inner(void* state, MPI_Status* status) {
  Wrapper* wrapper = state;
  int done;
  MPI_Test(&wrapper->inner, &done, status);
  if (done && wrapper->result == MPI_SUCCESS) MPI_Grequest_complete(wrapper->request);
  return done ? wrapper->result : MPI_SUCCESS;
}

CASE_ON(a_wait_polls_the_generalized_requests_that_ask_for_it, 2) {
  return_errors();
  int kind;
  MPIX_Grequest_class_create(NULL, NULL, NULL, poll_inner, NULL, &kind);
  for (int fails = 0; fails < 2; ++fails) {
    int sum = 1;
    Wrapper wrapper = {.result = fails ? MPI_ERR_IO : MPI_SUCCESS};
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &wrapper.inner);
    MPIX_Grequest_class_allocate(kind, &wrapper, &wrapper.request);
    CHECK_EQ(class_of(MPI_Wait(&wrapper.request, MPI_STATUS_IGNORE)), wrapper.result);
    CHECK_EQ(sum, size);
  }
}

static void add_state(void* in, void* inout, MPI_Count count, MPI_Datatype type, void* state) {
  CHECK(count == 1 && type == MPI_INT);
  *(int*)inout += *(int*)in + *(int*)state;
}

static void keep_code(MPI_Comm comm, int code, void* state) {
  CHECK(comm == MPI_COMM_SELF);
  *(int*)state = code;
}

static void negate(void* state) { *(int*)state *= -1; }

CASE_ON(a_callback_with_state_has_it_until_its_object_goes, 1) {
  int state = 100, in = 1, inout = 2;
  MPI_Op op;
  MPIX_Op_create_x(add_state, negate, 1, &state, &op);
  MPI_Reduce_local(&in, &inout, 1, MPI_INT, op);
  MPI_Op_free(&op);
  CHECK(inout == 103 && state == -100);

  MPI_Errhandler handler;
  MPIX_Comm_create_errhandler_x(keep_code, negate, &state, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_IO);
  CHECK_EQ(state, MPI_ERR_IO);
  return_errors();
  CHECK_EQ(state, -MPI_ERR_IO);
}
#endif

#ifdef MPICH
MPICH_CASE(ranks_can_ask_whether_their_data_is_equal, 3) {
  const MPI_Op equal_op = (MPI_Op)0x5800000f;  // MPIX_EQUAL, which older headers lack
  MPI_Datatype outer_two;
  MPI_Type_vector(2, 1, 2, MPI_INT, &outer_two);
  MPI_Type_commit(&outer_two);
  for (int differs = 0; differs < 2; ++differs) {
    int data[] = {-5, rank, differs && rank == size - 1}, answer = kUntouched;
    MPI_Reduce(data, &answer, 1, outer_two, equal_op, 1, MPI_COMM_WORLD);
    CHECK_EQ(answer, rank == 1 ? !differs : kUntouched);
    MPI_Allreduce(MPI_IN_PLACE, data, 1, outer_two, equal_op, MPI_COMM_WORLD);
    CHECK_EQ(data[0], !differs);
  }
  return_errors();
  int answer;
  CHECK_ERROR(MPI_Scan(&rank, &answer, 1, MPI_INT, equal_op, MPI_COMM_WORLD), MPI_ERR_OP, "MPIX_EQUAL");
  CHECK_ERROR(MPI_Reduce_local(&rank, &answer, 1, MPI_INT, equal_op), MPI_ERR_OP, "MPIX_EQUAL");
}
#endif

__attribute__((weak)) int MPI_Abi_get_fortran_info(MPI_Info* info);

CASE_ON(no_fortran_type_is_promised_that_the_header_may_lack, 1) {
  MPI_Info info = MPI_INFO_ENV;
  MPI_Abi_get_fortran_info(&info);
#ifdef MPI_ABI_VERSION
  CHECK_EQ(MPI_Info_free(&info), MPI_SUCCESS);
#endif
  CHECK(info == MPI_INFO_NULL);
}
