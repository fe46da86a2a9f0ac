! Components of arrays of structures, in calls of Shoal's mpi_f08 that need the buffer's own place.
#include "interface.inc"

program components
  use common
  implicit none
  type particle
    integer :: x = -1, y = -1
    logical :: alive = .false.
    character(3) :: name = '---'
  end type
  type(particle), asynchronous, target :: mine(6), got(6), grid(3, 4)
  integer, pointer, asynchronous :: ys(:)
  class(*), allocatable, asynchronous :: anything
  type(MPI_Request) :: requests(2)
  type(MPI_Win) :: window
  integer(MPI_ADDRESS_KIND) :: whole, first
  integer :: i, round

  call start()
  mine = [(particle(100 * rank + i, -100 * rank - i, mod(i, 2) == 0, repeat(achar(64 + i), 3)), i = 1, 6)]

  call MPI_Get_address(mine%y, whole)
  call MPI_Get_address(mine(1)%y, first)
  CHECK(whole == first)

  ! Each receive is posted before its message is sent.
  call MPI_Irecv(got%x, 6, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Isend(mine%x, 6, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  CHECK(all(got%x == [(100 * left + i, i = 1, 6)]) .and. all(got%y == -1))

  ! A pointer, a large count and the profiling names. Every start must read the component anew.
  ys => got(6:1:-1)%y
  call PMPI_Recv_init(ys, 6_MPI_COUNT_KIND, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
  call PMPI_Send_init(mine%y, 6, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
  do round = 1, 2
    mine%y = [(round * i + rank, i = 1, 6)]
    call MPI_Startall(2, requests)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call MPI_F_sync_reg(ys)
    CHECK(all(got%y == [(round * i + left, i = 6, 1, -1)]))
  end do
  call MPI_Request_free(requests(1))
  call MPI_Request_free(requests(2))

  call MPI_Irecv(grid(::2, 2:)%name, 18, MPI_CHARACTER, left, 0, MPI_COMM_WORLD, requests(1))
  call MPI_Irecv(got%alive, 6, MPI_LOGICAL, left, 1, MPI_COMM_WORLD, requests(2))
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Send(mine%name, 18, MPI_CHARACTER, right, 0, MPI_COMM_WORLD)
  call MPI_Send(mine%alive, 6, MPI_LOGICAL, right, 1, MPI_COMM_WORLD)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  CHECK(all(grid(::2, 2:)%name == reshape(mine%name, [2, 3])) .and. count(grid%name == '---') == 6)
  CHECK(all(got%alive .eqv. mine%alive))

  ! What cannot be used in place is refused.
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
  call MPI_Iallreduce(MPI_IN_PLACE, got%x, 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1), e)
  CHECK(says('recvbuf is an array section with gaps'))
  call MPI_Win_create(got%x, 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
  CHECK(says('base is an array section with gaps'))
  allocate(anything, source=rank)
  call MPI_Ibcast(anything, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, requests(1), e)
  CHECK(says('is polymorphic'))
  call MPI_Get_address(anything, whole, e)
  CHECK(says('location is polymorphic'))
  select type (anything)
  type is (integer)
    call MPI_Ibcast(anything, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    CHECK(anything == 1)
  end select
  call MPI_Finalize()
end program
