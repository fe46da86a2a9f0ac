! Array sections through mpi_f08, compared with Fortran's own array assignment.
#include "interface.inc"

program sections
  use common
  implicit none
  integer, asynchronous :: a(6, 5, 4), b(6, 5, 4), expected(6, 5, 4)
  integer, allocatable :: flat(:)
  type(MPI_Request) :: requests(2)
  type(MPI_Datatype) :: pair, triple
  type(MPI_Status) :: status
  integer :: i, count

  call start()
  a = of_rank(rank)

  ! Every count, so that the last row and plane are cut at every place.
  do count = 0, 24
    b = -1
    call MPI_Irecv(b(2:5, 5:1:-2, 1:4:3), count, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(a(::2, 2:3, :), count, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(array_of_requests=requests, count=2, array_of_statuses=MPI_STATUSES_IGNORE)
    expected = of_rank(left)
    flat = pack(expected(::2, 2:3, :), .true.)
    flat(count + 1:) = -1
    expected = -1
    expected(2:5, 5:1:-2, 1:4:3) = reshape(flat, [4, 3, 2])
    CHECK(all(b == expected))
  end do

  ! A derived datatype that fits the section's columns, and a count of another kind.
  call MPI_Type_contiguous(2, MPI_INTEGER, pair)
  call MPI_Type_commit(pair)
  b = a
  call MPI_Ibcast(b(2:5, ::2, 1), 6_MPI_COUNT_KIND, pair, 1, MPI_COMM_WORLD, requests(1))
  call MPI_Wait(requests(1), status)
  expected = a
  expected(2:5, ::2, 1) = a(2:5, ::2, 1) + 1000 * (1 - rank)
  CHECK(all(b == expected))

  ! Blocking calls take any section.
  b = -1
  call MPI_Allreduce(a(1, :, ::2), b(::5, :, 3), 10, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
  expected = -1
  expected(::5, :, 3) = reshape(a(1, :, ::2), [2, 5]) + 1000 * (ranks - 1 - rank)
  CHECK(all(b == expected))

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Type_contiguous(3, MPI_INTEGER, triple)
  call MPI_Type_commit(triple)
  call MPI_Isend(a(1:2, :, 1), 1, triple, right, 0, MPI_COMM_WORLD, requests(1), e)
  CHECK(says('buf is an array section with gaps, and its datatype would reach across them'))
  call MPI_Isend(a(1:2, :, 1), 11, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(1), e)
  CHECK(says('fewer elements than its count'))
  call MPI_Iallreduce(a, b(1, :, 1), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1), e)
  CHECK(says('recvbuf is an array section with gaps, which this call cannot take'))
  call as_another_compiler()
  CHECK(says('not gfortran'))
  call MPI_Finalize()

contains

  function of_rank(owner)
    integer :: owner, of_rank(6, 5, 4)
    of_rank = reshape([(1000 * owner + i, i = 1, 120)], [6, 5, 4])
  end function

  ! With flags where gfortran has a version of 0.
  subroutine as_another_compiler()
    interface
      subroutine send(descriptor, count, datatype, dest, tag, comm, ierror) bind(C, name='mpi_send_f08ts_')
        import
        integer(c_int64_t) :: descriptor(*)
        integer(c_int) :: count, datatype, dest, tag, comm, ierror
      end subroutine
    end interface
    call send([integer(c_int64_t) :: 4096, 4, 0, 7, 0, 0], 1, MPI_INTEGER%MPI_VAL, 0, 0, MPI_COMM_WORLD%MPI_VAL, e)
  end subroutine
end program
