c     A library in fixed form, which a program loads long after MPI.
      subroutine total(value)
      implicit none
      include 'mpif.h'
      integer value, ierror
      call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, ierror)
      end
