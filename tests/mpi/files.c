#include "files.h"

#include <stdio.h>

void check_success(const char* file, int line, int code) {
  if (code == MPI_SUCCESS) return;
  char message[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, message, &length);
  fail_at(file, line, "%s", message);
}

MPI_File open_file(int amode) {
  MPI_File file;
  OK(MPI_File_open(MPI_COMM_WORLD, FILE_NAME, amode, MPI_INFO_NULL, &file));
  OK(MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL));
  return file;
}

void put_file(const void* content, size_t bytes) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    // Without truncation, after which some file systems flush on closing.
    remove(FILE_NAME);
    FILE* stream = fopen(FILE_NAME, "wbx");
    CHECK(stream && fwrite(content, 1, bytes, stream) == bytes && fclose(stream) == 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

void expect_file(const void* content, size_t bytes) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    unsigned char* found = malloc(bytes + 1);
    const unsigned char* expected = content;
    FILE* stream = fopen(FILE_NAME, "rb");
    CHECK(stream);
    CHECK_EQ(fread(found, 1, bytes + 1, stream), bytes);
    for (size_t i = memcmp(found, expected, bytes) == 0 ? bytes : 0; i < bytes; ++i)
      if (found[i] != expected[i])
        fail_at(__FILE__, __LINE__, "byte %zu of the file is %d, not %d", i, found[i], expected[i]);
    fclose(stream);
    free(found);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

unsigned char* noise_bytes(int seed, size_t bytes) {
  unsigned char* data = malloc(bytes + 1);
  for (size_t i = 0; i < bytes; ++i) data[i] = noise(seed, i);
  return data;
}

void deal_ints(MPI_File file, const char* datarep) {
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, size * (MPI_Aint)sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  OK(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, datarep, MPI_INFO_NULL));
  MPI_Type_free(&spaced);
}

MPI_Offset position_of(MPI_File file) {
  MPI_Offset position;
  OK(MPI_File_get_position(file, &position));
  return position;
}

MPI_Offset size_of_file(MPI_File file) {
  MPI_Offset bytes;
  OK(MPI_File_get_size(file, &bytes));
  return bytes;
}
