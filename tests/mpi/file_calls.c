// Opening, file pointers, atomic mode, hints and data representations.
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"

static MPI_Offset shared_position(MPI_File file) {
  MPI_Offset position;
  MPI_File_get_position_shared(file, &position);
  MPI_Barrier(MPI_COMM_WORLD);
  return position;
}

CASE_ON(a_file_is_created_sized_and_deleted, 1, 3) {
  MPI_File file;
  memset(&file, 0xff, sizeof(MPI_File));
  const int mode = kNew | MPI_MODE_EXCL | MPI_MODE_UNIQUE_OPEN;
  OK(MPI_File_open(MPI_COMM_WORLD, "ufs:" FILE_NAME, mode, MPI_INFO_NULL, &file));
#ifndef MPI_ABI_VERSION
  CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
#endif
  int amode, members;
  MPI_Group group;
  MPI_File_get_amode(file, &amode);
  MPI_File_get_group(file, &group);
  MPI_Group_size(group, &members);
  CHECK(amode == mode && members == size);
  OK(MPI_File_preallocate(file, 5000));
  CHECK_EQ(size_of_file(file), 5000);
  OK(MPI_File_set_size(file, 12));
  OK(MPI_File_preallocate(file, 4));
  OK(MPI_File_sync(file));
  OK(MPI_File_close(&file));
  CHECK(file == MPI_FILE_NULL);
  expect_file((char[12]){0}, 12);

  file = open_file(MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
  CHECK(position_of(file) == 12 && shared_position(file) == 12);
  char directory[4096];
  CHECK(getcwd(directory, sizeof directory) && chdir("..") == 0);
  MPI_File_close(&file);
  CHECK(chdir(directory) == 0 && access(FILE_NAME, F_OK) != 0);
  put_file("", 0);
  if (rank == 0) OK(MPI_File_delete(FILE_NAME, MPI_INFO_NULL));
  if (rank == 0) CHECK(access(FILE_NAME, F_OK) != 0);
}

CASE_ON(hints_in_use_are_reported, 2) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "file_perm", "0600");
  MPI_Info_set(info, "collective_buffering", "false");
  MPI_Info_set(info, "unheard_of", "1");
  MPI_File file;
  OK(MPI_File_open(MPI_COMM_WORLD, FILE_NAME, kNew, info, &file));
  MPI_Info_free(&info);
  struct stat facts;
  CHECK(stat(FILE_NAME, &facts) == 0 && (facts.st_mode & 0777) == 0600);
  char value[16];
  int found;
  MPI_File_get_info(file, &info);
  MPI_Info_get(info, "unheard_of", 15, value, &found);
  CHECK(!found);
  MPI_Info_get(info, "mpi_memory_alloc_kinds", 15, value, &found);
  CHECK(found && strstr(value, "mpi"));
  MPI_Info_get(info, "filename", 15, value, &found);
  CHECK_TEXT(value, FILE_NAME);
  MPI_Info_get(info, "file_perm", 15, value, &found);
  CHECK_TEXT(value, "0600");
  MPI_Info_get(info, "collective_buffering", 15, value, &found);
  CHECK_TEXT(value, "false");
  MPI_Info_set(info, "collective_buffering", "true");
  MPI_File_set_info(file, info);
  MPI_File_get_info(file, &info);
  MPI_Info_get(info, "collective_buffering", 15, value, &found);
  CHECK_TEXT(value, "true");
  MPI_File_close(&file);
}

CASE_ON(the_individual_pointer_counts_etypes_of_the_view, 3) {
  MPI_File file = open_file(kNew);
  deal_ints(file, "native");
  MPI_File_write(file, (int[]){rank, rank + 3, -1}, 3, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_seek(file, -1, MPI_SEEK_CUR);
  MPI_Request request;
  MPI_File_iwrite(file, (int[]){rank + 6}, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_write_all(file, NULL, 0, MPI_DATATYPE_NULL, MPI_STATUS_IGNORE);
  CHECK_EQ(position_of(file), 3);
  expect_file((int[]){0, 1, 2, 3, 4, 5, 6, 7, 8}, 9 * sizeof(int));

  MPI_Offset offset;
  MPI_Aint lb, extent;
  MPI_Datatype etype, filetype;
  char datarep[MPI_MAX_DATAREP_STRING];
  MPI_File_get_byte_offset(file, 5, &offset);
  CHECK_EQ(offset, 4 * (15 + rank));
  MPI_File_get_view(file, &offset, &etype, &filetype, datarep);
  MPI_Type_get_extent(filetype, &lb, &extent);
  CHECK(offset == 4 * rank && etype == MPI_INT && extent == 12);
  CHECK_TEXT(datarep, "native");
  MPI_File_set_view(file, 0, etype, filetype, "internal", MPI_INFO_NULL);
  MPI_Type_free(&filetype);
  CHECK_EQ(position_of(file), 0);
  MPI_File_close(&file);
}

CASE_ON(the_shared_pointer_hands_out_each_place_once, 1, 5) {
  enum { kEach = 200 };
  MPI_File file = open_file(kNew);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  for (int i = 0; i < kEach; ++i)
    MPI_File_write_shared(file, (int[]){rank * kEach + i}, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_seek_shared(file, -size * kEach, MPI_SEEK_END);
  CHECK(shared_position(file) == 0 && position_of(file) == 0);
  int seen[kMaxRanks * kEach] = {0};
  for (int i = 0, value; i < kEach; ++i) {
    MPI_Request request;
    MPI_File_iread_shared(file, &value, 1, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ++seen[value];
  }
  MPI_Allreduce(MPI_IN_PLACE, seen, size * kEach, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < size * kEach; ++i) CHECK_EQ(seen[i], 1);
  MPI_File_close(&file);
}

CASE_ON(ordered_calls_go_by_rank, 3) {
  MPI_File file = open_file(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
  MPI_File_write_ordered(file, (int[]){rank, rank}, rank, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  CHECK_EQ(shared_position(file), 0);
  const int value = 7 + rank;
  MPI_Status status;
  MPI_File_write_ordered_begin(file, &value, 1, MPI_INT);
  MPI_File_write_ordered_end(file, &value, &status);
  CHECK(count_of(&status, MPI_INT) == 1 && shared_position(file) == 3);
  MPI_File_close(&file);
  expect_file((int[]){1, 2, 2, 7, 8, 9}, 6 * sizeof(int));

  file = open_file(MPI_MODE_RDONLY);
  int in[2];
  MPI_File_read_ordered(file, in, 2, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(memcmp(in, (int[]){1, 2, 2, 7, 8, 9} + 2 * rank, sizeof in) == 0);
  MPI_File_close(&file);
}

CASE_ON(atomic_mode_never_shows_half_a_write, 3) {
  enum { kInts = 300 };
  MPI_File file = open_file(kNew);
  MPI_Datatype alternate;
  MPI_Type_create_resized(MPI_INT, 0, 8, &alternate);
  MPI_File_set_view(file, 0, MPI_INT, committed(alternate), "native", MPI_INFO_NULL);
  MPI_File_set_atomicity(file, 1);
  int atomic, data[kInts];
  MPI_File_get_atomicity(file, &atomic);
  CHECK(atomic);
  for (int round = 0; round < 30; ++round) {
    for (int i = 0; i < kInts; ++i) data[i] = round * size + rank;
    (round % 3 == 0 ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, data, kInts, MPI_INT,
                                                                 MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, data, kInts, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 1; i < kInts; ++i) CHECK_EQ(data[i], data[0]);
  }
  MPI_File_close(&file);
}

CASE_ON(atomic_mode_never_shows_the_size_of_half_a_write, 2) {
  enum { kInts = 20000, kWhole = 8 * kInts - 4 };
  static const int kData[kInts];
  MPI_File file = open_file(kNew);
  MPI_Datatype alternate;
  MPI_Type_create_resized(MPI_INT, 0, 8, &alternate);
  MPI_File_set_view(file, 0, MPI_INT, committed(alternate), "native", MPI_INFO_NULL);
  MPI_File_set_atomicity(file, 1);
  if (rank == 0) MPI_File_write_at(file, 0, kData, kInts, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Offset bytes = 0;
  while (bytes == 0) MPI_File_get_size(file, &bytes);
  CHECK_EQ(bytes, kWhole);
  MPI_File_close(&file);
}

static void store_big_endian(unsigned char* at, long value, int bytes) {
  for (int i = 0; i < bytes; ++i) at[i] = (unsigned char)(value >> 8 * (bytes - 1 - i));
}

// A long shrinks to 4 bytes, and the odd displacement puts some across the boundaries of windows.
CASE_ON(external32_scales_the_view_and_converts_the_values, 3) {
  enum { kRows = 150000, kShift = 3 };
  MPI_Datatype column;
  MPI_Type_create_subarray(2, (int[]){kRows, size + 1}, (int[]){kRows, 1}, (int[]){0, rank}, MPI_ORDER_C,
                           MPI_LONG, &column);
  const size_t bytes = kShift + 4 * (size_t)kRows * (size + 1);
  unsigned char* expected = calloc(bytes, 1);
  put_file(expected, bytes);
  long *out = malloc(kRows * sizeof(long)), *in = malloc(kRows * sizeof(long));
  for (int row = 0; row < kRows; ++row) {
    out[row] = datum(rank, row) - 500000;
    for (int r = 0; r < size; ++r)
      store_big_endian(expected + kShift + 4 * (row * (size + 1) + r), datum(r, row) - 500000, 4);
  }
  MPI_File file = open_file(MPI_MODE_RDWR);
  MPI_File_set_view(file, kShift, MPI_LONG, committed(column), "external32", MPI_INFO_NULL);
  MPI_Aint extent;
  MPI_File_get_type_extent(file, column, &extent);
  CHECK_EQ(extent, bytes - kShift);
  MPI_Status status;
  MPI_File_write_all(file, out, kRows, MPI_LONG, &status);
  CHECK(count_of(&status, MPI_LONG) == kRows && position_of(file) == kRows);
  expect_file(expected, bytes);
  for (int together = 0; together < 2; ++together) {
    memset(in, 0, kRows * sizeof(long));
    (together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, in, kRows, MPI_LONG, &status);
    CHECK(count_of(&status, MPI_LONG) == kRows && memcmp(in, out, kRows * sizeof(long)) == 0);
  }
  MPI_File_close(&file);
  free(expected), free(out), free(in);
}

CASE_ON(external32_stores_a_struct_without_its_padding, 1) {
  enum { kCount = 70000, kStored = 9 };
  struct Record {
    char letter;
    short pair[2];
    long number;
  }* out = calloc(kCount, sizeof *out), *in = calloc(kCount, sizeof *in);
  unsigned char* expected = malloc(kCount * kStored);
  for (int i = 0; i < kCount; ++i) {
    unsigned char* stored = expected + i * kStored;
    store_big_endian(stored, out[i].letter = (char)('a' + i % 26), 1);
    store_big_endian(stored + 1, out[i].pair[0] = (short)(i % 30000), 2);
    store_big_endian(stored + 3, out[i].pair[1] = (short)(-i % 999), 2);
    store_big_endian(stored + 5, out[i].number = -7L * i, 4);
  }
  MPI_Datatype record;
  MPI_Type_create_struct(3, (int[]){1, 2, 1},
                         (MPI_Aint[]){0, offsetof(struct Record, pair), offsetof(struct Record, number)},
                         (MPI_Datatype[]){MPI_CHAR, MPI_SHORT, MPI_LONG}, &record);
  MPI_File file = open_file(kNew);
  MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
  MPI_File_write(file, out, kCount, committed(record), MPI_STATUS_IGNORE);
  expect_file(expected, kCount * kStored);
  MPI_File_read_at(file, 0, in, kCount, record, MPI_STATUS_IGNORE);
  CHECK(memcmp((char*)in, (char*)out, kCount * sizeof *in) == 0);  // the padding is still zero
  MPI_File_close(&file);
  free(expected), free(out), free(in);
}

// A representation that keeps an int in three bytes, and fails while its state says so.
static int three_bytes(MPI_Datatype type, MPI_Aint* extent, void* state) {
  CHECK(type == MPI_INT && state);
  *extent = 3;
  return MPI_SUCCESS;
}

static int narrow(void* user, MPI_Datatype type, int count, void* stored, MPI_Offset position, void* state) {
  CHECK(type == MPI_INT);
  for (int i = 0; i < count; ++i) memcpy((char*)stored + 3 * i, (int*)user + position + i, 3);
  return *(int*)state;
}

static int widen(void* user, MPI_Datatype type, int count, void* stored, MPI_Offset position, void* state) {
  CHECK(type == MPI_INT);
  memset((int*)user + position, 0, count * sizeof(int));
  for (int i = 0; i < count; ++i) memcpy((int*)user + position + i, (char*)stored + 3 * i, 3);
  return *(int*)state;
}

CASE_ON(a_registered_representation_converts_in_pieces, 2) {
  enum { kCount = 200000 };
  static int outcome = MPI_SUCCESS;
  OK(MPI_Register_datarep("narrow", widen, narrow, three_bytes, &outcome));
  CHECK_ERROR(MPI_Register_datarep("narrow", widen, narrow, three_bytes, NULL), MPI_ERR_DUP_DATAREP,
              "narrow");
  MPI_Datatype column;
  MPI_Type_vector(kCount, 1, size, MPI_INT, &column);
  MPI_File file = open_file(kNew);
  MPI_File_set_view(file, 3 * rank, MPI_INT, committed(column), "narrow", MPI_INFO_NULL);
  int *out = seeded_ints(rank, kCount), *in = blank_ints(kCount);
  MPI_File_write_all(file, out, kCount, MPI_INT, MPI_STATUS_IGNORE);
  char* expected = malloc(3 * (size_t)kCount * size);
  for (int i = 0; i < kCount * size; ++i) memcpy(expected + 3 * i, (int[]){datum(i % size, i / size)}, 3);
  expect_file(expected, 3 * (size_t)kCount * size);
  MPI_File_read_at_all(file, 0, in, kCount, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(holds(in, rank, kCount));

  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  outcome = rank == 1 ? MPI_ERR_OTHER : MPI_SUCCESS;
  CHECK_ERROR(MPI_File_write_at_all(file, 0, out, kCount, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION,
              rank == 1 ? "write conversion function" : "rank 1");
  MPI_File_close(&file);
  free(expected), free(out), free(in);
}
