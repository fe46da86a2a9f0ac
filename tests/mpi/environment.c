// Attributes, info objects, error handlers and the life of the library: mostly calls back into the program.
#include <ucontext.h>
#include <unistd.h>

#include "check.h"

static struct {
  MPI_Comm comm;
  MPI_Datatype type;
  int keyval, code, calls;
  intptr_t deleted;  // the values, one decimal digit each, in the order of their deletion
} seen;

static int copy_plus_one(MPI_Comm comm, int keyval, void* state, void* in, void* out, int* keep) {
  CHECK(state == &seen && size_of(comm) > 0);
  seen.comm = comm, seen.keyval = keyval;
  *(intptr_t*)out = (intptr_t)in + 1;
  *keep = 1;
  return MPI_SUCCESS;
}

static int record_deletion(MPI_Comm comm, int keyval, void* value, void* state) {
  CHECK(state == &seen);
  MPI_Barrier(comm);
  seen.comm = comm, seen.keyval = keyval, seen.deleted = seen.deleted * 10 + (intptr_t)value;
  return MPI_SUCCESS;
}

static intptr_t attribute(MPI_Comm comm, int keyval) {
  void* value;
  int found;
  MPI_Comm_get_attr(comm, keyval, &value, &found);
  return found ? (intptr_t)value : -1;
}

CASE_ON(attribute_callbacks_get_the_programs_handles, 1, 2) {
  int own, shared, dropped;
  MPI_Comm comm, copy;
  MPI_Comm_create_keyval(copy_plus_one, record_deletion, &own, &seen);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &shared, NULL);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_attr(comm, own, (void*)1);
  MPI_Comm_set_attr(comm, own, (void*)2);
  MPI_Comm_set_attr(comm, shared, (void*)7);
  MPI_Comm_set_attr(comm, dropped, (void*)8);
  seen.comm = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &copy);
  CHECK(seen.comm == comm && seen.keyval == own);
  CHECK(attribute(copy, own) == 3 && attribute(copy, shared) == 7 && attribute(copy, dropped) == -1);
  MPI_Comm_delete_attr(comm, own);
  CHECK_EQ(attribute(comm, own), -1);

  // A freed key lives on while an attribute uses it.
  const int freed_key = own;
  const MPI_Comm freed_comm = copy;
  MPI_Comm_free_keyval(&own);
  CHECK_EQ(own, MPI_KEYVAL_INVALID);
  MPI_Comm_free(&copy);
  CHECK(seen.comm == freed_comm && seen.keyval == freed_key && seen.deleted == 123);
  MPI_Comm_free(&comm);
  MPI_Comm_free_keyval(&shared), MPI_Comm_free_keyval(&dropped);
}

static int record_type_deletion(MPI_Datatype type, int keyval, void* value, void* state) {
  CHECK(state == NULL);
  seen.type = type, seen.keyval = keyval, seen.deleted = (intptr_t)value;
  return MPI_SUCCESS;
}

CASE_ON(datatypes_carry_attributes_too, 1) {
  int keyval;
  MPI_Datatype copy;
  MPI_Type_create_keyval(MPI_TYPE_DUP_FN, record_type_deletion, &keyval, NULL);
  MPI_Type_set_attr(MPI_DOUBLE, keyval, (void*)4);
  MPI_Type_dup(MPI_DOUBLE, &copy);
  const MPI_Datatype freed = copy;
  MPI_Type_free(&copy);
  CHECK(seen.type == freed && seen.keyval == keyval && seen.deleted == 4);
  MPI_Type_delete_attr(MPI_DOUBLE, keyval);
  CHECK(seen.type == MPI_DOUBLE);
  MPI_Type_free_keyval(&keyval);
}

static int refuse_copy(MPI_Comm comm, int keyval, void* state, void* in, void* out, int* keep) {
  (void)comm, (void)keyval, (void)state, (void)in, (void)out, (void)keep;
  return MPI_ERR_NO_SPACE;
}

CASE_ON(a_failing_copy_callback_fails_the_duplication, 1, 2) {
  int keyval;
  MPI_Comm copy;
  return_errors();
  MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL);
  CHECK(MPI_Comm_dup(MPI_COMM_WORLD, &copy) != MPI_SUCCESS);
  MPI_Comm_delete_attr(MPI_COMM_WORLD, keyval);
  CHECK_EQ(MPI_Comm_dup(MPI_COMM_WORLD, &copy), MPI_SUCCESS);
  CHECK_EQ(MPI_Barrier(copy), MPI_SUCCESS);
  MPI_Comm_free(&copy);
}

CASE_ON(finalize_first_deletes_the_attributes_of_comm_self_newest_first, 1, 2) {
  for (intptr_t value = 1; value <= 3; ++value) {
    int keyval;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record_deletion, &keyval, &seen);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, (void*)value);
    MPI_Comm_free_keyval(&keyval);
  }
  MPI_Finalize();
  int initialized, finalized;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  CHECK(initialized && finalized && seen.comm == MPI_COMM_SELF);
  CHECK_EQ(seen.deleted, 321);
}

CASE_ON(the_environment_is_described_in_the_programs_own_constants, 2) {
  const int host = *(int*)attribute(MPI_COMM_WORLD, MPI_HOST), io = *(int*)attribute(MPI_COMM_WORLD, MPI_IO);
  CHECK(host == MPI_PROC_NULL && io == MPI_ANY_SOURCE);
  CHECK_EQ(*(int*)attribute(MPI_COMM_WORLD, MPI_APPNUM), 0);
  CHECK(*(int*)attribute(MPI_COMM_WORLD, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
  int level, is_main, length;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  CHECK(level == MPI_THREAD_SINGLE && is_main);
  char name[MPI_MAX_PROCESSOR_NAME];
  MPI_Get_processor_name(name, &length);
  CHECK(length > 0 && length == (int)strlen(name));
  const double before = MPI_Wtime();
  CHECK(MPI_Wtick() > 0 && MPI_Wtime() >= before);
}

CASE_ON(memory_from_alloc_mem_can_be_sent_and_received, 2) {
  enum { kCount = 1000003 };
  for (int round = 0; round < 3; ++round) {
    int* data;
    MPI_Alloc_mem(2 * sizeof(int) * kCount, MPI_INFO_NULL, &data);
    fill_ints(data, rank + round, kCount);
    MPI_Sendrecv(data, kCount, MPI_INT, next, 0, data + kCount, kCount, MPI_INT, previous, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(holds(data + kCount, previous + round, kCount));
    MPI_Free_mem(data);
  }
}

CASE_ON(info_keeps_its_keys_in_order_and_cuts_values_to_fit, 1) {
  MPI_Info info, copy;
  char text[MPI_MAX_INFO_KEY + 1];
  int found, count;
  MPI_Info_create(&info);
  MPI_Info_set(info, "zeta", "first");
  MPI_Info_set(info, "gone", "soon");
  MPI_Info_set(info, "alpha", "%s 100%");
  MPI_Info_set(info, "zeta", "replaced");
  MPI_Info_delete(info, "gone");
  MPI_Info_dup(info, &copy);
  MPI_Info_free(&info);
  MPI_Info_get_nkeys(copy, &count);
  CHECK(count == 2 && info == MPI_INFO_NULL);
  MPI_Info_get_nthkey(copy, 1, text);
  CHECK_TEXT(text, "alpha");
  MPI_Info_get(copy, "alpha", sizeof text - 1, text, &found);
  CHECK_TEXT(text, "%s 100%");
  MPI_Info_get(copy, "zeta", 3, text, &found);
  CHECK_TEXT(text, "rep");
  MPI_Info_get_valuelen(copy, "zeta", &count, &found);
  CHECK(found && count == 8);
  MPI_Info_get(copy, "gone", 3, text, &found);
  CHECK(!found);
#if MPI_VERSION >= 4
  count = 3;
  MPI_Info_get_string(copy, "zeta", &count, text, &found);
  CHECK(count == 9 && strcmp(text, "re") == 0);
#endif
  MPI_Comm_set_info(MPI_COMM_WORLD, copy);
  MPI_Comm_get_info(MPI_COMM_WORLD, &info);
  MPI_Info_free(&info), MPI_Info_free(&copy);
}

static void record_error(MPI_Comm* comm, int* code, ...) {
  seen.comm = *comm, seen.code = *code, ++seen.calls;
  CHECK_EQ(size_of(*comm), size);
}

CASE_ON(an_error_handler_is_inherited_and_gets_the_programs_handle, 1, 2) {
  MPI_Errhandler handler, found;
  MPI_Comm parent, child;
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &found);
  CHECK(found == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&found);
  MPI_Comm_create_errhandler(record_error, &handler);
  MPI_Comm_dup(MPI_COMM_WORLD, &parent);
  MPI_Comm_set_errhandler(parent, handler);
  MPI_Errhandler_free(&handler);
  CHECK(handler == MPI_ERRHANDLER_NULL);
  MPI_Comm_split(parent, 0, 0, &child);
  MPI_Comm_free(&parent);

  const int code = MPI_Send(NULL, 0, MPI_INT, size, 0, child);
  CHECK(seen.calls == 1 && seen.comm == child && seen.code == code && class_of(code) == MPI_ERR_RANK);
  CHECK_EQ(MPI_Comm_call_errhandler(child, MPI_ERR_TRUNCATE), MPI_SUCCESS);
  CHECK(seen.calls == 2 && seen.code == MPI_ERR_TRUNCATE);

  // A request's failure goes to the handler of its communicator.
  MPI_Request request;
  MPI_Irecv(NULL, 0, MPI_INT, rank, 0, child, &request);
  MPI_Send(&rank, 1, MPI_INT, rank, 0, child);
  CHECK_EQ(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
  CHECK(seen.calls == 3 && seen.comm == child);
  MPI_Comm_free(&child);
}

CASE_ON(a_program_can_add_error_classes_codes_and_strings, 1) {
  int error_class, code, length;
  char text[MPI_MAX_ERROR_STRING];
  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  MPI_Add_error_string(code, "the mesh is {} %n");
  MPI_Error_string(code, text, &length);
  CHECK_TEXT(text, "the mesh is {} %n");
  CHECK(error_class > MPI_ERR_LASTCODE && class_of(code) == error_class &&
        class_of(error_class) == error_class);
  CHECK(*(int*)attribute(MPI_COMM_WORLD, MPI_LASTUSEDCODE) >= error_class);
}

static int return_own_code(MPI_Comm comm, int keyval, void* code, void* in, void* out, int* keep) {
  (void)comm, (void)keyval, (void)in, (void)out, (void)keep;
  return *(int*)code;
}

CASE_ON(a_duplicate_that_a_callback_refuses_is_null_and_has_the_programs_own_code, 1, 2) {
  return_errors();
  int own_class, code, keyval;
  MPI_Add_error_class(&own_class);
  MPI_Add_error_code(own_class, &code);
  MPI_Comm_create_keyval(return_own_code, MPI_COMM_NULL_DELETE_FN, &keyval, &code);
  MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL);
  MPI_Comm copy = MPI_COMM_SELF;
  CHECK_EQ(MPI_Comm_dup(MPI_COMM_WORLD, &copy), code);
  CHECK(copy == MPI_COMM_NULL);
  MPI_Comm_free_keyval(&keyval);
}

static void copy_key_by_key(MPI_Info info) {
  MPI_Info copy;
  int keys, found, length;
  MPI_Info_create(&copy);
  MPI_Info_get_nkeys(info, &keys);
  for (int i = 0; i < keys; ++i) {
    char key[MPI_MAX_INFO_KEY], value[MPI_MAX_INFO_VAL];
    MPI_Info_get_nthkey(info, i, key);
    MPI_Info_get_valuelen(info, key, &length, &found);
    CHECK(found && length < MPI_MAX_INFO_VAL);
    MPI_Info_get(info, key, length, value, &found);
    MPI_Info_set(copy, key, value);
  }
  CHECK(keys > 0);
  MPI_Info_free(&copy), MPI_Info_free(&info);
}

CASE_ON(an_info_that_mpi_has_filled_keeps_to_the_limits_of_the_header, 1) {
  MPI_Info info;
  MPI_Comm_get_info(MPI_COMM_WORLD, &info);
  copy_key_by_key(info);
#if MPI_VERSION >= 4
  static char argument[2 * MPI_MAX_INFO_VAL];
  memset(argument, 'a', sizeof argument - 1);
  MPI_Info_create_env(2, (char*[]){"program", argument, NULL}, &info);
  copy_key_by_key(info);
#endif
}

#if MPI_VERSION >= 4
BARE_CASE(an_info_of_the_environment_is_the_same_before_and_after_init, 2) {
  int keys[2];
  for (int i = 0; i < 2; ++i) {
    MPI_Info info;
    if (i == 1) MPI_Init(NULL, NULL);
    MPI_Info_create_env(0, NULL, &info);
    MPI_Info_get_nkeys(info, &keys[i]);
    MPI_Info_free(&info);
  }
  CHECK(keys[0] > 0 && keys[0] == keys[1]);
  MPI_Finalize();
}
#endif

// As some coroutine libraries do, the stack ends in a return address that leads nowhere.
static ucontext_t outside, coroutine;

static void wait_in_coroutine(void) {
  ((void* volatile*)__builtin_frame_address(0))[1] = (void*)0xdeaddeaddeaddead;
  if (rank == 0) usleep(300000);
  CHECK_EQ(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
  setcontext(&outside);
}

CASE_ON(a_long_wait_on_a_coroutines_stack_is_harmless, 2) {
  enum { kStack = 1 << 20 };
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = malloc(kStack), .ss_size = kStack};
  makecontext(&coroutine, wait_in_coroutine, 0);
  swapcontext(&outside, &coroutine);
  free(coroutine.uc_stack.ss_sp);
}

static void forgive(MPI_Comm* comm, int* code, ...) {
  CHECK(*comm == MPI_COMM_WORLD && class_of(*code) == MPI_ERR_RANK);
  *code = MPI_SUCCESS;
}

CASE_ON(a_call_returns_the_code_that_its_error_handler_leaves, 1) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(forgive, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  CHECK_EQ(MPI_Send(NULL, 0, MPI_INT, size, 0, MPI_COMM_WORLD), MPI_SUCCESS);
}
