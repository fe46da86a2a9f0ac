! The ping-pong's calls from Fortran. A program that is linked with this makes them here instead of in C.
subroutine round_trip_in_fortran(rank, count, sent, received) bind(c)
  use, intrinsic :: iso_c_binding, only: c_double, c_int
  use mpi_f08
  implicit none
  integer(c_int), value :: rank, count
  real(c_double), intent(in) :: sent(count)
  real(c_double), intent(out) :: received(count)

  if (rank == 0) call MPI_Send(sent, count, MPI_DOUBLE_PRECISION, 1, 0, MPI_COMM_WORLD)
  call MPI_Recv(received, count, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  if (rank == 1) call MPI_Send(sent, count, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_WORLD)
end subroutine
