! Two calls of one procedure, and then a receive that is never matched.
program waits
  use MODULE
  implicit none
  integer :: i, ierror, got
  call MPI_Init(ierror)
  do i = 1, 3
    call MPI_Barrier(MPI_COMM_WORLD, ierror) ! thrice
  end do
  call MPI_Barrier(MPI_COMM_WORLD, ierror) ! once
  call MPI_Recv(got, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror) ! deadlock
  call MPI_Finalize(ierror)
end program
