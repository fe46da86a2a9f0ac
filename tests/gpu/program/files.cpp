// Files, with the program's buffers on the GPU. What one kind of memory writes, the other reads.
#include <unistd.h>

#include "check.hpp"

namespace {

// Each rank sees every `job.size`th run of the file.
MPI_File open_dealt(int run, const char* datarep) {
  int id = getpid();
  MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
  const std::string name = "gpu-checks-" + std::to_string(id);
  MPI_File file;
  EXPECT(MPI_File_open(MPI_COMM_WORLD, name.c_str(),
                       MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                       MPI_INFO_NULL, &file) == MPI_SUCCESS);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_Datatype one, spaced;
  MPI_Type_contiguous(run, MPI_INT, &one);
  MPI_Type_create_resized(one, 0, MPI_Aint{4} * run * job.size, &spaced);
  MPI_Type_commit(&spaced);
  MPI_File_set_view(file, MPI_Offset{4} * run * job.rank, MPI_INT, spaced, datarep, MPI_INFO_NULL);
  MPI_Type_free(&one);
  MPI_Type_free(&spaced);
  return file;
}

CHECK(files_are_written_and_read) {
  constexpr int kInts = 150'001;
  constexpr std::size_t kBytes = kInts * sizeof(int);
  int seed = 0;
  for (const char* datarep : {"native", "external32"}) {
    for (const bool together : {false, true}) {
      describe(std::string(datarep) + (together ? ", collectively" : ", alone"));
      const auto write = together ? MPI_File_write_at_all : MPI_File_write_at;
      const auto read = together ? MPI_File_read_at_all : MPI_File_read_at;
      MPI_File file = open_dealt(301, datarep);
      const Data content = noise(kBytes, job.rank, ++seed);
      write(file, 0, Array(content).at(), kInts, MPI_INT, MPI_STATUS_IGNORE);
      Data on_host(kBytes);
      read(file, 0, on_host.data(), kInts, MPI_INT, MPI_STATUS_IGNORE);
      expect_equal(on_host, content);
      const Data before = noise(kBytes + 16, job.rank, ++seed);
      const Array in(before);
      read(file, 0, in.at(8), kInts, MPI_INT, MPI_STATUS_IGNORE);
      expect_equal(in.get(), overlay(before, 8, content, 0, kBytes));
      MPI_File_close(&file);
    }
  }
}

CHECK(files_take_strided_buffers) {
  constexpr int kBlocks = 500;
  MPI_Datatype strided;
  MPI_Type_vector(kBlocks, 3, 5, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_File file = open_dealt(7, "native");
  const Data content = noise(kBlocks * 20, job.rank);
  Data expected = noise(kBlocks * 20, job.rank, 1);
  const Array in(expected);
  MPI_File_write_at_all(file, 0, Array(content).at(), 1, strided, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, 0, in.at(), 1, strided, MPI_STATUS_IGNORE);
  for (int i = 0; i < kBlocks; ++i) expected = overlay(expected, i * 20, content, i * 20, 12);
  expect_equal(in.get(), expected);
  MPI_File_close(&file);
  MPI_Type_free(&strided);
}

}  // namespace
