! The interfaces differ in the width of a partition's count. Half of a wide one must not be dropped, and the
! neighbour of a narrow one must not be read.
#include "interface.inc"

program partitions
  use common
  implicit none
#if defined(ABI_ompi) || (defined(F08) && !defined(ABI_standard))
  integer(MPI_COUNT_KIND) :: counts(2) = [3_MPI_COUNT_KIND, 2_MPI_COUNT_KIND**62 + 3]
#else
  integer :: counts(2) = [3, -1]
#endif
  integer, asynchronous :: sent(6) = [1, 2, 3, 4, 5, 6], got(7) = 0
  HANDLE(MPI_Request) :: pair(2)
#if defined(ABI_ompi) && defined(F08)
#define MPI_Psend_init MPI_Psend_init_f08
#define MPI_Precv_init MPI_Precv_init_f08
#define MPI_Pready_range MPI_Pready_range_f08
#endif

  call start()
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
  call MPI_Psend_init(sent, 2, counts(1), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, pair(1), e)
  CHECK(e == MPI_SUCCESS)
  call MPI_Precv_init(got, 2, counts(1), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, pair(2), e)
  CHECK(e == MPI_SUCCESS)
  call MPI_Startall(2, pair, e)
  call MPI_Pready_range(0, 1, pair(1), e)
  call MPI_Waitall(2, pair, MPI_STATUSES_IGNORE, e)
  CHECK(all(got == [sent, 0]))
  call MPI_Request_free(pair(1), e)
  call MPI_Request_free(pair(2), e)

  call MPI_Psend_init(sent, 2, counts(2), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, pair(1), e)
  CHECK(e /= MPI_SUCCESS)
  call MPI_Precv_init(got, 2, counts(2), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, pair(2), e)
  CHECK(e /= MPI_SUCCESS)
  call MPI_Finalize(e)
end program
