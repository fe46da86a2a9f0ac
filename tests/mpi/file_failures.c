// What goes wrong with files: the error's class and words, who learns of it, and what is reported written.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "files.h"

static MPI_File open_leniently(int amode) {
  MPI_File file = open_file(amode);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  return file;
}

static int try_open(const char* name, int amode) {
  MPI_File file;
  memset(&file, 0xff, sizeof(MPI_File));
  const int code = MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file);
  CHECK(file == MPI_FILE_NULL);
  return code;
}

CASE_ON(a_file_that_cannot_be_opened_fails_on_every_rank, 3) {
  put_file("", 0);
  CHECK_ERROR(try_open("absent", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "\"absent\"");
  CHECK_ERROR(try_open(FILE_NAME, kNew | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS, FILE_NAME);
  CHECK_ERROR(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "\".\"");
  CHECK_ERROR(try_open(rank == 2 ? "absent" : FILE_NAME, MPI_MODE_RDWR), MPI_ERR_NO_SUCH_FILE,
              rank == 2 ? "\"absent\"" : "rank 2 reports: cannot open \"absent\"");
  char lengthy[160] = {0};  // Open MPI's ABI has 256 bytes for the whole message
  CHECK_ERROR(try_open(memset(lengthy, 'x', sizeof lengthy - 1), MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE,
              "cannot open \"xxx", "xxx\": No such file or directory");
  CHECK_ERROR(try_open(FILE_NAME, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE, "MPI_MODE_CREATE");
  CHECK_ERROR(try_open(FILE_NAME, MPI_MODE_RDWR | MPI_MODE_WRONLY), MPI_ERR_AMODE, "exactly one");
  CHECK_ERROR(try_open(FILE_NAME, rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME, "amode");
  CHECK_ERROR(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "absent");
}

CASE_ON(a_missing_permission_is_an_access_error, 2) {
  // Permissions then bind the superuser too.
  struct __user_cap_header_struct self = {_LINUX_CAPABILITY_VERSION_3, 0};
  CHECK(syscall(SYS_capset, &self, (struct __user_cap_data_struct[2]){{0}}) == 0);
  put_file("kept", 4);
  if (rank == 0) CHECK(chmod(FILE_NAME, 0400) == 0 && mkdir("closed", 0500) == 0);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_ERROR(try_open(FILE_NAME, MPI_MODE_WRONLY), MPI_ERR_ACCESS, FILE_NAME);
  CHECK_ERROR(try_open("closed/new", kNew), MPI_ERR_ACCESS, "closed/new");
  MPI_File file = open_leniently(MPI_MODE_RDONLY);
  CHECK_ERROR(MPI_File_write(file, "lost", 4, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY,
              "MPI_MODE_RDONLY");
  CHECK_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY, "MPI_MODE_RDONLY");
  MPI_File_close(&file);
  expect_file("kept", 4);
}

CASE_ON(bad_arguments_to_file_calls_are_named, 2) {
  MPI_File file = open_leniently(kNew);
  MPI_Status* const ignore = MPI_STATUS_IGNORE;
  int data[4] = {0};
  CHECK_ERROR(MPI_File_read(MPI_FILE_NULL, data, 1, MPI_INT, ignore), MPI_ERR_FILE, "MPI_FILE_NULL");
  CHECK_ERROR(MPI_File_write(file, data, -1, MPI_INT, ignore), MPI_ERR_COUNT, "count = -1");
  CHECK_ERROR(MPI_File_write(file, NULL, 1, MPI_INT, ignore), MPI_ERR_BUFFER, "buf");
  CHECK_ERROR(MPI_File_write(file, data, 1, MPI_DATATYPE_NULL, ignore), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
  CHECK_ERROR(MPI_File_write_at(file, -8, data, 1, MPI_INT, ignore), MPI_ERR_ARG, "offset = -8");
  CHECK_ERROR(MPI_File_write_at(file, INT64_MAX, data, 1, MPI_INT, ignore), MPI_ERR_ARG, "largest");
  CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG, "offset = -1");
  CHECK_ERROR(MPI_File_seek_shared(file, INT64_MAX, MPI_SEEK_SET), MPI_ERR_ARG, "outside the view");
  CHECK_ERROR(MPI_File_seek(file, 0, 12345), MPI_ERR_ARG, "whence = 12345");
  CHECK_ERROR(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME, "size is");
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE,
              "2 bytes");
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "morse", MPI_INFO_NULL),
              MPI_ERR_UNSUPPORTED_DATAREP, "morse");
  CHECK_ERROR(MPI_File_read_all_end(file, data, ignore), MPI_ERR_IO, "split");
  CHECK_ERROR(rank == 0 ? MPI_File_write_all(file, data, 1, MPI_INT, ignore) : MPI_File_set_size(file, 0),
              MPI_ERR_NOT_SAME, "write", "resize");

  // The rank whose arguments are good is not left waiting.
  deal_ints(file, "native");
  const int code = MPI_File_write_all(file, "abcd", rank == 0 ? 4 : 3, MPI_CHAR, ignore);
  if (rank == 0) OK(code);
  if (rank == 1) CHECK_ERROR(code, MPI_ERR_TYPE, "3 bytes", "etypes");
  MPI_File_close(&file);
  expect_file("abcd", 4);
}

CASE_ON(a_write_too_many_in_a_long_run_is_found_by_the_next_other_call, 3) {
  MPI_File file = open_leniently(kNew);
  deal_ints(file, "native");
  for (int i = 0; i < 100 + (rank == 1); ++i) OK(MPI_File_write_all(file, &i, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK_ERROR(MPI_File_set_atomicity(file, 0), MPI_ERR_NOT_SAME,
              rank == 1 ? "rank 0 has made 1 fewer" : "rank 1 has made 1 more");
  OK(MPI_File_close(&file));
}

static MPI_File blamed_file;
static int blamed_class;

static void note_blame(MPI_File* file, int* code, ...) {
  blamed_file = *file;
  blamed_class = class_of(*code);
}

static void limit_files_to(rlim_t bytes) {
  struct rlimit limit;
  CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &limit) == 0);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

CASE_ON(errors_go_to_the_handler_of_their_file, 1) {
  MPI_Errhandler handler, found;
  MPI_File_create_errhandler(note_blame, &handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  try_open("absent", MPI_MODE_RDONLY);
  CHECK(blamed_file == MPI_FILE_NULL && blamed_class == MPI_ERR_NO_SUCH_FILE);

  MPI_File file;
  OK(MPI_File_open(MPI_COMM_WORLD, FILE_NAME, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_get_errhandler(file, &found);
  CHECK(found == handler);
  char data[8] = {0};
  MPI_File_read(file, data, 8, MPI_CHAR, MPI_STATUS_IGNORE);
  CHECK(blamed_file == file && blamed_class == MPI_ERR_ACCESS);
  OK(MPI_File_call_errhandler(file, MPI_ERR_QUOTA));
  CHECK_EQ(blamed_class, MPI_ERR_QUOTA);
  MPI_Request request;
  limit_files_to(1 << 20);
  OK(MPI_File_iwrite_at(file, 1 << 20, data, 8, MPI_CHAR, &request));
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(blamed_file == file && blamed_class == MPI_ERR_NO_SPACE);
  OK(MPI_File_close(&file));
}

enum { kRoom = 1 << 20, kInts = kRoom };

// For when about kRoom bytes are left, which is less than any one rank has.
static void run_out_of_room(void) {
  int* data = seeded_ints(1, kInts);
  MPI_Status status;
  MPI_File file = open_leniently(kNew);
  if (rank == 0) {
    CHECK_ERROR(MPI_File_write(file, data, kInts, MPI_INT, &status), MPI_ERR_NO_SPACE, FILE_NAME, "offset");
    CHECK(count_of(&status, MPI_BYTE) > 0 && count_of(&status, MPI_BYTE) <= kRoom);
  }
  expect_file(data, rank == 0 ? count_of(&status, MPI_BYTE) : 0);
  CHECK_ERROR(MPI_File_preallocate(file, 4 * kRoom), MPI_ERR_NO_SPACE, FILE_NAME);

  OK(MPI_File_set_size(file, 0));
  deal_ints(file, "native");
  CHECK_ERROR(MPI_File_write_all(file, data, kInts, MPI_INT, &status), MPI_ERR_NO_SPACE, FILE_NAME, "offset");
  CHECK_EQ(count_of(&status, MPI_BYTE), 0);

  // Nothing of the write that was given up gets into the holes of later ones.
  OK(MPI_File_set_size(file, 0));
  MPI_Datatype far_apart;
  MPI_Type_create_resized(MPI_INT, 0, kRoom, &far_apart);
  OK(MPI_File_set_view(file, 8 * rank, MPI_INT, committed(far_apart), "native", MPI_INFO_NULL));
  limit_files_to(RLIM_INFINITY);
  OK(MPI_File_write_all(file, (int[]){1, 1, 1, 1, 1}, 5, MPI_INT, &status));
  int* expected = calloc(5, kRoom);
  for (int i = 0; i < 5 * size; ++i) expected[i / size * (kRoom / 4) + i % size * 2] = 1;
  expect_file(expected, 4 * kRoom + 8 * size - 4);
  OK(MPI_File_close(&file));
  free(data), free(expected);
}

CASE_ON(a_write_beyond_the_size_limit_reports_only_what_was_written, 2, 3) {
  limit_files_to(kRoom - 3);
  run_out_of_room();
}

SCRIPTED_CASE(a_write_to_a_full_disk_reports_only_what_was_written) { run_out_of_room(); }

SCRIPTED_CASE(a_write_only_file_is_preallocated_where_the_file_system_cannot) {
  enum { kBytes = 20000 };
  unsigned char* content = noise_bytes(1, 2 * kBytes);
  memset(content + kBytes, 0, kBytes);
  put_file(content, kBytes);
  MPI_File file = open_leniently(MPI_MODE_WRONLY);
  OK(MPI_File_preallocate(file, 2 * kBytes));
  OK(MPI_File_close(&file));
  expect_file(content, 2 * kBytes);
  free(content);
}
