#include "check.h"

#include <stdarg.h>
#include <stdio.h>

int rank, size, next, previous;

static _Thread_local char last_note[200];

void note(const char* format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(last_note, sizeof last_note, format, values);
  va_end(values);
}

void fail_at(const char* file, int line, const char* format, ...) {
  char what[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(what, sizeof what, format, values);
  va_end(values);
  fprintf(stderr, "%s:%d: rank %d of %d: %s%s%s\n", file, line, rank, size, what, *last_note ? ", at " : "",
          last_note);
  _Exit(EXIT_FAILURE);
}

void check_equal(const char* file, int line, const char* what, long long actual, long long expected) {
  if (actual != expected) fail_at(file, line, "%s is %lld, not %lld", what, actual, expected);
}

void check_text(const char* file, int line, const char* actual, const char* expected) {
  if (strcmp(actual, expected) != 0) fail_at(file, line, "got \"%s\", not \"%s\"", actual, expected);
}

void check_ints(const char* file, int line, const char* what, const int* actual, const int* expected,
                int count) {
  for (int i = 0; i < count; ++i)
    if (actual[i] != expected[i])
      fail_at(file, line, "%s[%d] is %d, not %d", what, i, actual[i], expected[i]);
}

void check_error(const char* file, int line, int code, int error_class, const char* const* words) {
  char message[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, message, &length);
  if (class_of(code) != error_class)
    fail_at(file, line, "the class of \"%s\" is %d, not %d", message, class_of(code), error_class);
  for (; *words; ++words)
    if (!strstr(message, *words)) fail_at(file, line, "\"%s\" does not mention \"%s\"", message, *words);
}

int* blank_ints(int count) {
  int* ints = malloc((count + 1U) * sizeof *ints);
  CHECK(ints);
  for (int i = 0; i <= count; ++i) ints[i] = kUntouched;
  return ints;
}

int* seeded_ints(int seed, int count) {
  int* ints = blank_ints(count);
  fill_ints(ints, seed, count);
  return ints;
}

void fill_ints(int* at, int seed, int count) {
  for (int i = 0; i < count; ++i) at[i] = datum(seed, i);
}

bool holds(const int* at, int seed, int count) {
  for (int i = 0; i < count; ++i)
    if (at[i] != datum(seed, i)) return false;
  return true;
}

bool untouched(const int* at, int count) {
  for (int i = 0; i < count; ++i)
    if (at[i] != kUntouched) return false;
  return true;
}

int rank_in(MPI_Comm comm) {
  int value;
  MPI_Comm_rank(comm, &value);
  return value;
}

int size_of(MPI_Comm comm) {
  int value;
  MPI_Comm_size(comm, &value);
  return value;
}

int count_of(const MPI_Status* status, MPI_Datatype type) {
  int value;
  MPI_Get_count(status, type, &value);
  return value;
}

int class_of(int code) {
  int value;
  MPI_Error_class(code, &value);
  return value;
}

MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

void return_errors(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

bool on_one_node(void) {
  MPI_Comm node;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  const bool whole = size_of(node) == size;
  MPI_Comm_free(&node);
  return whole;
}

MPI_Comm intercomm_at(int boundary) {
  const bool low = rank < boundary;
  MPI_Comm side, inter;
  MPI_Comm_split(MPI_COMM_WORLD, low, rank, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, low ? boundary : 0, 17, &inter);
  MPI_Comm_free(&side);
  return inter;
}

long peak_kib(void) {
  // getrusage would count what the launcher had resident before the exec.
  FILE* status = fopen("/proc/self/status", "r");
  CHECK(status);
  long kib = 0;
  for (char line[256]; fgets(line, sizeof line, status);)
    if (strncmp(line, "VmHWM:", 6) == 0) kib = strtol(line + 6, NULL, 10);
  fclose(status);
  CHECK(kib > 0);
  return kib;
}
