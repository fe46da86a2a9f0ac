// Reads and writes through views, against files that are made and read serially.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "files.h"
#include "huge.h"

enum Form { kAlone, kNonblocking, kTogether, kNonblockingTogether, kSplit, kForms };

static int write_in(enum Form form, MPI_File file, int offset, const void* data, int count,
                    MPI_Datatype type) {
  MPI_Status status;
  MPI_Request request = MPI_REQUEST_NULL;
  if (form == kAlone) MPI_File_write_at(file, offset, data, count, type, &status);
  if (form == kNonblocking) MPI_File_iwrite_at(file, offset, data, count, type, &request);
  if (form == kTogether) MPI_File_write_at_all(file, offset, data, count, type, &status);
  if (form == kNonblockingTogether) MPI_File_iwrite_at_all(file, offset, data, count, type, &request);
  if (form == kSplit) MPI_File_write_at_all_begin(file, offset, data, count, type);
  if (form == kSplit) MPI_File_write_at_all_end(file, data, &status);
  if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
  return count_of(&status, type);
}

static int read_in(enum Form form, MPI_File file, int offset, void* data, int count, MPI_Datatype type) {
  MPI_Status status;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_seek(file, offset, MPI_SEEK_SET);
  if (form == kAlone) MPI_File_read(file, data, count, type, &status);
  if (form == kNonblocking) MPI_File_iread(file, data, count, type, &request);
  if (form == kTogether) MPI_File_read_all(file, data, count, type, &status);
  if (form == kNonblockingTogether) MPI_File_iread_all(file, data, count, type, &request);
  if (form == kSplit) MPI_File_read_all_begin(file, data, count, type);
  if (form == kSplit) MPI_File_read_all_end(file, data, &status);
  if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
  return count_of(&status, type);
}

// Cuts a tile into pieces of up to `longest` bytes, each of which is some rank's or a hole. The tile repeats
// through a file of `bytes`, and each rank leaves out a few of its bytes at both ends.
static void check_random_view(int seed, enum Form form, int longest, int bytes) {
  note("seed %d, form %d, pieces of up to %d bytes", seed, form, longest);
  enum { kPieces = 61, kHeader = 13 };
  int lengths[kPieces], starts[kPieces], owners[kPieces], own_lengths[kPieces], tile = 0;
  for (int i = 0; i < kPieces; ++i) {
    starts[i] = tile;
    tile += lengths[i] = 1 + datum(seed, i * i * 97) % longest;
    owners[i] = noise(seed, i) % (size + seed % 2);
    own_lengths[i] = owners[i] == rank ? lengths[i] : 0;
  }
  MPI_Datatype pieces, filetype, every_other;
  MPI_Type_indexed(kPieces, own_lengths, starts, MPI_BYTE, &pieces);
  MPI_Type_create_resized(pieces, 0, tile, &filetype);
  MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other);
  const int spacing = seed % 3 == 0 ? 2 : 1, skipped = seed % 5;
  const MPI_Datatype type = spacing == 2 ? committed(every_other) : MPI_BYTE;

  unsigned char* expected = noise_bytes(seed, bytes);
  put_file(expected, bytes);
  unsigned char *out = calloc(bytes, 2), *in = calloc(bytes, 2);
  int seen[kMaxRanks + 1] = {0}, count = 0;
  for (int base = kHeader; base < bytes; base += tile) {
    for (int i = 0; i < kPieces; ++i) {
      for (int at = base + starts[i]; at < base + starts[i] + lengths[i] && at < bytes - 100; ++at) {
        if (owners[i] == size || seen[owners[i]]++ < skipped) continue;
        expected[at] = (unsigned char)~expected[at];
        if (owners[i] == rank) out[spacing * count++] = expected[at];
      }
    }
  }

  MPI_File file = open_file(seed % 4 == 0 ? MPI_MODE_WRONLY : MPI_MODE_RDWR);
  MPI_File_set_view(file, kHeader, MPI_BYTE, committed(filetype), "native", MPI_INFO_NULL);
  CHECK_EQ(write_in(form, file, skipped, out, count, type), count);
  MPI_File_close(&file);
  expect_file(expected, bytes);
  file = open_file(MPI_MODE_RDONLY);
  MPI_File_set_view(file, kHeader, MPI_BYTE, filetype, "native", MPI_INFO_NULL);
  CHECK_EQ(read_in(form, file, skipped, in, count, type), count);
  CHECK(memcmp(in, out, 2 * (size_t)bytes) == 0);
  MPI_File_close(&file);
  MPI_Type_free(&pieces);
  MPI_Type_free(&filetype);
  MPI_Type_free(&every_other);
  free(expected);
  free(out);
  free(in);
}

CASE_ON(interleaved_views_with_holes_give_the_serial_file, 1, 3, 9) {
  const int longest[] = {1, 9, 150, 5000};
  for (int seed = 0; seed < 4 * kForms; ++seed)
    check_random_view(seed, seed % kForms, longest[seed % 4], 3000 + 1000 * seed);
}

COSTLY_CASE(views_that_span_many_windows_give_the_serial_file, 2, 5) {
  check_random_view(1, kTogether, 700, 5500001);
  check_random_view(6, kNonblockingTogether, 20, 3100003);
  check_random_view(7, kSplit, 90000, 4000000);
  check_random_view(9, kAlone, 3000, 2000000);
}

// As many bytes are written as lie between the first and the last, so counting them would miss the holes.
CASE_ON(ranks_that_write_the_same_places_leave_the_holes, 2) {
  int content[64];
  fill_ints(content, 1, 64);
  put_file(content, sizeof content);
  MPI_File file = open_file(MPI_MODE_RDWR);
  MPI_Datatype alternate;
  MPI_Type_create_resized(MPI_INT, 0, 8, &alternate);
  MPI_File_set_view(file, 0, MPI_INT, committed(alternate), "native", MPI_INFO_NULL);
  MPI_File_write_all(file, (int[32]){0}, 32, MPI_INT, MPI_STATUS_IGNORE);
  for (int i = 0; i < 64; i += 2) content[i] = 0;
  expect_file(content, sizeof content);
  MPI_File_close(&file);
}

CASE_ON(a_distributed_array_is_stored_in_its_global_order, 4, 6) {
  enum { kRows = 37, kColumns = 53, kCells = kRows * kColumns };
  const int grid[] = {size / 2, 2};
  MPI_Datatype mine;
  MPI_Type_create_darray(size, rank, 2, (int[]){kRows, kColumns},
                         (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC}, (int[]){2, 3}, grid,
                         MPI_ORDER_C, MPI_INT, &mine);
  int *whole = seeded_ints(5, kCells), *own = blank_ints(kCells), count = 0;
  for (int i = 0; i < kCells; ++i)
    if (i / kColumns / 2 % grid[0] == rank / 2 && i % kColumns / 3 % 2 == rank % 2) own[count++] = whole[i];
  MPI_File file = open_file(kNew);
  MPI_File_set_view(file, 0, MPI_INT, committed(mine), "native", MPI_INFO_NULL);
  MPI_File_write_all(file, own, count, MPI_INT, MPI_STATUS_IGNORE);
  expect_file(whole, kCells * sizeof(int));
  MPI_File_close(&file);
  free(whole), free(own);
}

CASE_ON(a_filetype_may_go_backwards_or_repeat_a_place, 2) {
  put_file((int[]){10, 11, 12, 13, 14, 15}, 6 * sizeof(int));
  MPI_File file = open_file(MPI_MODE_RDONLY);
  MPI_Datatype jumbled;
  MPI_Type_create_indexed_block(4, 1, (int[]){2, 0, 0, 1}, MPI_INT, &jumbled);
  MPI_File_set_view(file, 0, MPI_INT, committed(jumbled), "native", MPI_INFO_NULL);
  int in[8];
  CHECK_EQ(read_in(kTogether, file, 0, in, 8, MPI_INT), 8);
  CHECK_INTS(in, 12, 10, 10, 11, 15, 13, 13, 14);
  MPI_File_close(&file);
}

CASE_ON(a_read_stops_at_the_end_of_the_file, 1, 3) {
  enum { kInts = 100 };
  int* content = seeded_ints(2, kInts);
  put_file(content, kInts * sizeof(int));
  MPI_File file = open_file(MPI_MODE_RDONLY);
  deal_ints(file, "native");
  const int own = (kInts - rank + size - 1) / size;
  for (enum Form form = 0; form < kForms; ++form) {
    int* in = blank_ints(2 * kInts);
    CHECK_EQ(read_in(form, file, 0, in, 2 * kInts, MPI_INT), own);
    for (int i = 0; i < own; ++i) CHECK_EQ(in[i], content[i * size + rank]);
    CHECK(untouched(in + own, 2 * kInts - own));
    CHECK_EQ(read_in(form, file, own, in, 5, MPI_INT), 0);
    free(in);
  }
  MPI_File_seek(file, 0, MPI_SEEK_END);
  CHECK_EQ(position_of(file), own);
  MPI_File_close(&file);
  free(content);
}

CASE_ON(collective_writes_advance_while_a_rank_waits_for_a_message, 3) {
  enum { kCalls = 3, kEach = 100000 };
  int *whole = seeded_ints(3, kCalls * kEach * size), *own = blank_ints(kCalls * kEach), token = 0;
  for (int i = 0; i < kCalls * kEach; ++i) own[i] = whole[i * size + rank];
  MPI_File file = open_file(kNew);
  deal_ints(file, "native");
  MPI_Request requests[kCalls];
  for (int i = 0; i < kCalls; ++i) MPI_File_iwrite_all(file, own + i * kEach, kEach, MPI_INT, &requests[i]);
  CHECK_EQ(position_of(file), kCalls * kEach);
  if (rank > 0) MPI_Recv(&token, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = kCalls - 1; i >= 0; --i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  if (next > 0) MPI_Send(&token, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
  MPI_File_close(&file);
  expect_file(whole, sizeof(int) * kCalls * kEach * size);
  free(whole), free(own);
}

enum { kThreads = 3, kThreadInts = 50000 };

static void* use_own_file(void* argument) {
  const MPI_File* file = argument;
  int *out = seeded_ints(rank, kThreadInts), *in = blank_ints(kThreadInts);
  for (enum Form form = kTogether; form < kForms; ++form) {
    fill_ints(out, rank + 10 * form, kThreadInts);
    CHECK_EQ(write_in(form, *file, 0, out, kThreadInts, MPI_INT), kThreadInts);
    CHECK_EQ(read_in(form % 2 ? kAlone : form, *file, 0, in, kThreadInts, MPI_INT), kThreadInts);
    CHECK(holds(in, rank + 10 * form, kThreadInts));
  }
  free(out), free(in);
  return NULL;
}

THREADED_CASE(threads_use_their_own_files_at_once, 2) {
  MPI_File files[kThreads];
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    OK(MPI_File_open(MPI_COMM_WORLD, (char[]){(char)('a' + i), 0}, kNew, MPI_INFO_NULL, &files[i]));
    deal_ints(files[i], "native");
  }
  for (int i = 0; i < kThreads; ++i) CHECK(pthread_create(&threads[i], NULL, use_own_file, &files[i]) == 0);
  for (int i = 0; i < kThreads; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
  for (int i = 0; i < kThreads; ++i) OK(MPI_File_close(&files[i]));
}

static long writes_so_far(void) {
  FILE* counters = fopen("/proc/self/io", "r");
  long calls = -1;
  CHECK(counters && fscanf(counters, "rchar: %*s wchar: %*s syscr: %*s syscw: %ld", &calls) == 1);
  fclose(counters);
  return calls;
}

COSTLY_CASE(a_collective_write_takes_few_calls_and_no_more_memory_as_it_grows, 3) {
  enum { kSmall = 1 << 19, kLarge = 1 << 23 };
  int* data = malloc(kLarge * sizeof(int));
  memset(data, 1, kLarge * sizeof(int));
  // Between nodes, timing decides how much of a round is under way at once, and the network writes too.
  const bool near = on_one_node();
  MPI_File file = open_file(kNew | MPI_MODE_DELETE_ON_CLOSE);
  for (int converted = 0; converted < 2; ++converted) {
    deal_ints(file, converted ? "external32" : "native");
    MPI_File_write_at_all(file, 0, data, kSmall, MPI_INT, MPI_STATUS_IGNORE);
    const long memory = peak_kib(), calls = writes_so_far();
    MPI_File_write_at_all(file, 0, data, kLarge, MPI_INT, MPI_STATUS_IGNORE);
    note("%ld KiB more", peak_kib() - memory);
    CHECK(peak_kib() - memory < (near ? 1024 : 8192));
    CHECK(writes_so_far() - calls < (near ? 200 : kLarge / 100));
  }
  MPI_File_close(&file);
  free(data);
}

CASE_ON(pieces_that_lie_gigabytes_apart_are_merged_in_place, 2) {
  MPI_File file = open_file(kNew | MPI_MODE_DELETE_ON_CLOSE);
  MPI_Datatype sparse;
  MPI_Type_create_resized(MPI_INT, 0, 3 * GIB, &sparse);
  MPI_File_set_view(file, 4 * rank, MPI_INT, committed(sparse), "native", MPI_INFO_NULL);
  MPI_File_write_all(file, (int[]){rank, 10 + rank, 20 + rank}, 3, MPI_INT, MPI_STATUS_IGNORE);
  CHECK_EQ(size_of_file(file), 6 * GIB + 8);
  int in[3];
  CHECK_EQ(read_in(kTogether, file, 0, in, 3, MPI_INT), 3);
  CHECK_INTS(in, rank, 10 + rank, 20 + rank);
  FILE* stream = fopen(FILE_NAME, "rb");
  CHECK(stream && pread(fileno(stream), in, 8, 6 * GIB) == 8);
  CHECK_INTS(in, 20, 21);
  fclose(stream);
  MPI_File_close(&file);
}

// Linux cuts such a write short, so this is also the test that a short write is carried on.
COSTLY_CASE(one_write_passes_two_gibibytes, 1) {
  const Block out = thin_block(NULL, GIB / 2 + 1000), in = thin_block(NULL, out.count);
  const MPI_Aint bytes = out.count * (MPI_Aint)sizeof(unsigned);
  fill_huge(out, 3);
  MPI_File file = open_file(kNew | MPI_MODE_DELETE_ON_CLOSE);
  MPI_Status status;
  MPI_File_write_all(file, out.words, (int)out.count, MPI_UNSIGNED, &status);
  CHECK_EQ(count_of(&status, MPI_UNSIGNED), out.count);
  CHECK_EQ(size_of_file(file), bytes);

  FILE* stream = fopen(FILE_NAME, "rb");
  static char piece[1 << 18];
  for (MPI_Aint at = 0, got = 0; at < bytes; at += got) {
    got = pread(fileno(stream), piece, sizeof piece, at);
    CHECK(got > 0 && memcmp(piece, (char*)out.words + at, got) == 0);
  }
  fclose(stream);
#if MPI_VERSION >= 4
  MPI_File_read_at_c(file, 0, in.words, bytes, MPI_BYTE, &status);
#else
  MPI_File_read_at(file, 0, in.words, (int)in.count, MPI_UNSIGNED, &status);
#endif
  CHECK_EQ(count_of(&status, MPI_UNSIGNED), out.count);
  CHECK(huge_holds(in, 3));
  MPI_File_close(&file);
}

// The ranks drift apart in each run of single pieces, and a read must still see all that came before it.
CASE_ON(runs_of_short_collective_writes_mix_with_long_ones_and_with_reads, 2, 3) {
  enum { kInts = 1000 };
  int *all = seeded_ints(0, kInts * size), own[kInts], back[kInts];
  for (int i = 0; i < kInts; ++i) own[i] = all[i * size + rank];
  MPI_File file = open_file(kNew);
  deal_ints(file, "native");
  for (int call = 0, done = 0; done < kInts; ++call) {
    const int count = call == 300 || call == 500 ? 200 : 1;
    MPI_Status status;
    if (call % 150 == 149 && rank == 0) usleep(2000);
    OK(MPI_File_write_all(file, own + done, count, MPI_INT, &status));
    CHECK_EQ(count_of(&status, MPI_INT), count);
    done += count;
    if (call % 150 != 149) continue;
    OK(MPI_File_read_at_all(file, 0, back, done, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(back, own, done * sizeof(int)) == 0);
  }
  MPI_File_close(&file);
  expect_file(all, sizeof(int) * kInts * size);
  free(all);
}

// Rank 1's pieces reach round into the next period, and there cover those of rank 0.
CASE_ON(collective_writes_through_views_that_overlap_keep_their_order, 2) {
  enum { kRounds = 40 };
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  spaced = committed(spaced);
  MPI_File file = open_file(kNew);
  OK(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int[2]), MPI_INT, spaced, "native", MPI_INFO_NULL));
  int expected[2 * kRounds + 1] = {0};
  for (int round = 0; round < kRounds; ++round) {
    if (rank == 0) usleep(200);
    OK(MPI_File_write_at_all(file, round + 1, &(int){-1}, rank == 0, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_at_all(file, round, &round, rank == 1, MPI_INT, MPI_STATUS_IGNORE));
    expected[2 * round + 2] = round;
  }
  MPI_File_close(&file);
  expect_file(expected, sizeof expected);
  MPI_Type_free(&spaced);
}
