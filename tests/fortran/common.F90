! What the cases share: the interface under test, the job's shape, and the callbacks.
#include "interface.inc"

module common
#if !defined(MPIF)
  USE_MPI
#endif
  use, intrinsic :: iso_c_binding
  implicit none
#if defined(MPIF)
  USE_MPI
#endif
  integer, parameter :: address = MPI_ADDRESS_KIND
  integer(address), parameter :: wide = 2_address**40 + 5
  integer :: rank, ranks, left, right, e
  integer :: barriers = 0, handled_code = 0, handled_object = -1
  integer(address) :: deleted_sum = 0

contains

  ! Whether the message of the last error has these words.
  logical function says(words)
    character(*) :: words
    character(MPI_MAX_ERROR_STRING) :: message
    integer :: length, ierror
    call MPI_Error_string(e, message, length, ierror)
    says = index(message, words) > 0
  end function

  subroutine start()
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    integer :: length, provided
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
    CHECK(e == MPI_SUCCESS .and. provided >= MPI_THREAD_FUNNELED)
    call MPI_Get_library_version(version, length, e)
    CHECK(index(version, 'Shoal') > 0 .and. length == len_trim(version))
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
  end subroutine

  subroutine check(holds, line)
    logical :: holds
    integer :: line
    if (holds) return
    write (0, *) 'rank', rank, 'failed the check on line', line
    error stop
  end subroutine

  ! Appends digits, and so does not commute.
#if defined(F08)
  subroutine append(in_pointer, inout_pointer, length, datatype)
    type(c_ptr), value :: in_pointer, inout_pointer
    integer, pointer :: in(:), inout(:)
#else
  subroutine append(in, inout, length, datatype)
    integer :: in(*), inout(*)
#endif
    integer :: length
    HANDLE(MPI_Datatype) :: datatype
#if defined(F08)
    call c_f_pointer(in_pointer, in, [length])
    call c_f_pointer(inout_pointer, inout, [length])
#endif
    CHECK(datatype == MPI_INTEGER)
    inout(:length) = in(:length) * 10**(int(log10(real(inout(:length)))) + 1) + inout(:length)
  end subroutine

  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    handled_object = INTEGER_OF(comm)
    handled_code = code
  end subroutine

  subroutine add_state(comm, keyval, state, in, out, flag, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(address) :: state, in, out
    logical :: flag
    CHECK(comm == MPI_COMM_WORLD)
    out = in + state
    flag = .true.
    ierror = MPI_SUCCESS
  end subroutine

  subroutine sum_deleted(comm, keyval, value, state, ierror)
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(address) :: value, state
    deleted_sum = deleted_sum + value
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query_request(state, status, ierror)
    integer(address) :: state
    STATUS(status)
    integer :: ierror
    FIELD(status, MPI_TAG) = int(state)
    call MPI_Status_set_elements(status, MPI_INTEGER, 3, ierror)
  end subroutine

  subroutine free_request(state, ierror)
    integer(address) :: state
    integer :: ierror
    state = -state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel_request(state, complete, ierror)
    integer(address) :: state
    logical :: complete
    integer :: ierror
    if (.not. complete) state = state + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine extent_of_integer(datatype, extent, state, ierror)
    HANDLE(MPI_Datatype) :: datatype
    integer(address) :: extent, state
    integer :: ierror
    extent = state
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine
end module

! A profiler.
#if defined(F08)
subroutine MPI_Barrier_f08(comm, ierror)
  use common, replaced => MPI_Barrier_f08
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
#else
subroutine MPI_Barrier(comm, ierror)
  use common, only: barriers
  integer :: comm, ierror
#endif
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine
