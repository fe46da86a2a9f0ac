// All ranks write one file together, and their pieces alternate in it. The file lies in $TMPDIR and is never
// synced, so what is timed is the way to the kernel's cache.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "case.h"
#include "support.h"

static void prepare_pieces(Run* run, int doubles) {
  run->in_count = run->count;
  run->block = doubles;
}
static void prepare_64(Run* run) { prepare_pieces(run, 8); }
static void prepare_4000(Run* run) { prepare_pieces(run, 500); }

static void open_file(Run* run) {
  char path[4096] = "";
  if (run->rank == 0) {
    const char* directory = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/shoal-bench-XXXXXX", directory ? directory : "/tmp");
    if (close(mkstemp(path)) != 0) die("cannot make %s", path);
  }
  MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
  run->descriptor = open(path, O_RDONLY);
  if (run->descriptor < 0) die("rank %d does not see %s; TMPDIR must be shared", run->rank, path);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &run->file);
  run->has_file = true;

  const MPI_Aint piece = run->block * (MPI_Aint)sizeof(double);
  MPI_Datatype* types = run->types;
  MPI_Type_contiguous(run->block, MPI_DOUBLE, &types[0]);
  MPI_Type_create_resized(types[0], 0, run->ranks * piece, &types[1]);
  MPI_Type_commit(&types[1]);
  run->type_count = 2;
  MPI_File_set_view(run->file, run->rank * piece, MPI_DOUBLE, types[1], "native", MPI_INFO_NULL);
  largest(0);
  if (run->rank == 0) unlink(path);  // so that a job which is stopped leaves nothing behind
}

// The first call, which only warms up, opens the file.
static void write_all(Run* run) {
  if (!run->has_file) open_file(run);
  MPI_File_write_at_all(run->file, 0, run->in, run->count, MPI_DOUBLE, MPI_STATUS_IGNORE);
}

// Reads the file without MPI.
static bool check_file(const Run* run, const double* result) {
  (void)result;
  const size_t block = run->block;
  const size_t count = run->count;
  const size_t doubles = (count + block - 1) / block * block * run->ranks;
  double* stored = allocate(doubles, sizeof(double));
  memset(stored, 0, doubles * sizeof(double));
  for (ssize_t done = 0, got = 1; got > 0; done += got)
    got = pread(run->descriptor, (char*)stored + done, doubles * sizeof(double) - done, done);
  const double first = origin(run, run->rank);
  bool right = true;
  for (size_t i = 0; i < count && right; i += block)
    right = expect_ramp(run, stored, i * run->ranks + run->rank * block,
                        count - i < block ? count - i : block, first + (double)i, 1);
  free(stored);
  return right;
}

static const Case kCases[] = {{"write-all-64", prepare_64, write_all, check_file, .bare = true},
                              {"write-all-4000", prepare_4000, write_all, check_file, .bare = true},
                              {NULL}};

const Family kFiles = {.name = "files", .ranks = "2", .cases = kCases};
