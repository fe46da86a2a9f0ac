// Files: each rank writes its part, and reads that of its left neighbour once the file has been closed.
#include "check.h"

enum { kIndependent, kInterleaved, kFarOut };
enum { kFarBytes = 4096 };

// Shows the part of `owner`.
static MPI_File open_part(const Trial* t, int owner) {
  MPI_File file;
  MPI_Datatype piece, pieces;
  MPI_File_open(t->comm, t->path, MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  if (t->form != kInterleaved) return file;
  MPI_Type_contiguous(kRun, MPI_BYTE, &piece);
  MPI_Type_create_resized(piece, 0, (MPI_Aint)kRun * t->ranks, &pieces);
  MPI_Type_commit(&pieces);
  MPI_File_set_view(file, (MPI_Offset)kRun * owner, MPI_BYTE, pieces, "native", MPI_INFO_NULL);
  MPI_Type_free(&pieces);
  MPI_Type_free(&piece);
  return file;
}

// Far out, the trial's size is where short parts lie in a sparse file, and not their length.
static void through_file(Trial* t) {
  const bool together = t->form == kInterleaved;
  const int bytes = t->form == kFarOut ? kFarBytes : t->count;
  const MPI_Offset start = t->form == kFarOut ? (MPI_Offset)t->bytes : 0, stride = together ? 0 : bytes;
  MPI_Offset size = 0;
  MPI_Status status;
  pass_right(t, bytes);

  MPI_File file = open_part(t, t->rank);
  MPI_File_set_size(file, 0);
  MPI_Barrier(t->comm);
  (together ? MPI_File_write_at_all : MPI_File_write_at)(file, start + stride * t->rank, t->in, bytes,
                                                         MPI_BYTE, &status);
  MPI_File_close(&file);
  MPI_Barrier(t->comm);

  file = open_part(t, t->left);
  (together ? MPI_File_read_at_all : MPI_File_read_at)(file, start + stride * t->left, t->out, bytes,
                                                       MPI_BYTE, &status);
  MPI_File_get_size(file, &size);
  if (!together) expect(t, "the file's size", size, start + stride * t->ranks);
  MPI_File_close(&file);
}

const Check kFiles[] = {{"file-independent", through_file, kEachRank, kUsesFile, kIndependent},
                        {"file-collective", through_file, kEachRank, kUsesFile, kInterleaved},
                        {"file-offset", through_file, 1, kUsesFile | kLargeToo, kFarOut},
                        {NULL}};
