! Runs the case that its argument names. Each is about one kind of argument.
#include "interface.inc"

program cases
  use common
  implicit none
  character(80) :: name

  call get_command_argument(1, name)
  call start()
  select case (name)
  case ('statuses_are_filled_or_ignored'); call statuses()
  case ('requests_are_counted_from_one'); call requests()
  case ('buffer_sentinels_are_recognised'); call sentinels()
  case ('arrays_of_datatypes_have_the_length_that_the_call_reads'); call datatype_arrays()
  case ('strings_are_trimmed_and_padded'); call strings()
  case ('logicals_and_weights_describe_topologies'); call topologies()
  case ('operations_and_error_handlers_call_fortran'); call handlers()
  case ('attributes_hold_integers'); call attributes()
  case ('generalized_requests_call_fortran'); call generalized()
  case ('windows_take_addresses'); call windows()
  case ('files_take_offsets_and_representations'); call files()
  case ('handles_statuses_and_attributes_pass_to_c'); call with_c()
  case ('spawned_programs_get_their_arguments'); call spawning()
  case ('a_profiler_sees_calls'); call profiled()
  case ('the_interface_has_its_own_features'); call own_features()
  case ('child', 'children'); call as_child()
  case default; call mistakes()
  end select
  call MPI_Finalize(e)

contains

  subroutine statuses()
    STATUS(status)
    integer :: got(4), count
    got = -1
    call MPI_Sendrecv([rank, 7], 2, MPI_INTEGER, right, 5, got, 4, MPI_INTEGER, MPI_ANY_SOURCE, 5, &
                      MPI_COMM_WORLD, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    CHECK(all(got == [left, 7, -1, -1]) .and. count == 2)
    CHECK(FIELD(status, MPI_SOURCE) == left .and. FIELD(status, MPI_TAG) == 5)
    call MPI_Sendrecv_replace(got, 1, MPI_INTEGER, left, 6, right, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    CHECK(got(1) == rank .and. FIELD(MPI_STATUS_IGNORE, MPI_TAG) /= 6)
  end subroutine

  subroutine requests()
    integer, parameter :: n = 100
    HANDLE(MPI_Request) :: pending(n)
    STATUSES(seen, n)
    integer, asynchronous :: got(n)
    integer :: i, found, places(n)
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, pending(i), e)
    end do
    call MPI_Send(-1, 1, MPI_INTEGER, 0, 1, MPI_COMM_SELF, e)
    call MPI_Waitany(n, pending, found, MPI_STATUS_IGNORE, e)
    CHECK(found == 1 .and. pending(1) == MPI_REQUEST_NULL .and. pending(2) /= MPI_REQUEST_NULL)
    call MPI_Ssend(-n, 1, MPI_INTEGER, 0, n, MPI_COMM_SELF, e)
    places = 0
    call MPI_Waitsome(n, pending, found, places, seen, e)
    CHECK(found == 1 .and. all(places(:2) == [n, 0]) .and. FIELD_AT(seen, 1, MPI_TAG) == n)
    do i = 2, n - 1
      call MPI_Send(-i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, e)
    end do
    call MPI_Waitall(2, pending, MPI_STATUSES_IGNORE, e)
    call MPI_Waitall(n, pending, seen, e)
    do i = 3, n - 1
      CHECK(got(i) == -i .and. FIELD_AT(seen, i, MPI_TAG) == i .and. pending(i) == MPI_REQUEST_NULL)
    end do
    call MPI_Waitany(n, pending, found, MPI_STATUS_IGNORE, e)
    CHECK(found == MPI_UNDEFINED)
  end subroutine

  subroutine sentinels()
    double precision :: total(2)
    integer, volatile :: value
    integer(address) :: place(1)
    HANDLE(MPI_Datatype) :: absolute
    total = [1d0, dble(rank)]
    call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, e)
    CHECK(all(nint(total) == [ranks, ranks * (ranks - 1) / 2]))
    value = rank + 40
    call MPI_Get_address(value, place(1), e)
    call MPI_Type_create_struct(1, [1], place, [MPI_INTEGER], absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, e)
    call MPI_Type_free(absolute, e)
    CHECK(value == 40 .and. absolute == MPI_DATATYPE_NULL)
  end subroutine

  subroutine datatype_arrays()
    HANDLE(MPI_Datatype) :: types(ranks), pair, parts(2)
    HANDLE(MPI_Comm) :: ring
    integer :: i, blocks(ranks), ones(ranks), integers(3), got(2)
    integer(address) :: places(2)
    types = MPI_INTEGER
    ones = 1
    blocks = [(10 * rank + i, i = 0, ranks - 1)]
    call MPI_Alltoallw(MPI_IN_PLACE, ones, ones, types(:0), blocks, ones, [(4 * i, i = 0, ranks - 1)], types, &
                       MPI_COMM_WORLD, e)
    CHECK(all(blocks == [(10 * i + rank, i = 0, ranks - 1)]))
    places = [0, 4]
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, e)
    call MPI_Neighbor_alltoallw([rank, rank], ones, places, types, got, ones, places, types, ring, e)
    CHECK(all(got == [left, right]))
    call MPI_Type_create_struct(2, ones, places, [MPI_REAL, MPI_LOGICAL], pair, e)
    call MPI_Type_get_contents(pair, 3, 2, 2, integers, places, parts, e)
    CHECK(parts(1) == MPI_REAL .and. parts(2) == MPI_LOGICAL)
  end subroutine

  subroutine strings()
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_OBJECT_NAME) :: comm_name
    character(12) :: value
    character(3) :: short(2)
    integer :: length
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_WORLD, ' all of us   ', e)
    comm_name = repeat('x', len(comm_name))
    call MPI_Comm_get_name(MPI_COMM_WORLD, comm_name, length, e)
    CHECK(comm_name == ' all of us' .and. length == 10)
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', ' two words  ', e)
    value = 'untouched'
    call MPI_Info_get(info, 'other', 12, value, found, e)
    CHECK(.not. found .and. value == 'untouched')
    call MPI_Info_get(info, 'key', 12, value, found, e)
    CHECK(found .and. value == 'two words')
    short = '...'
    call MPI_Info_get(info, 'key', 3, short(1), found, e)
    CHECK(all(short == ['two', '...']))
#if !defined(ABI_ompi)
    length = 5
    call MPI_Info_get_string(info, 'key', length, value, found, e)
    CHECK(found .and. value == 'two w' .and. length == 9)
#endif
  end subroutine

  subroutine topologies()
    HANDLE(MPI_Comm) :: grid, graph
    integer :: dims(2), coords(2), ins, outs
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [ranks, 1], [.false., .true.], .false., grid, e)
    call MPI_Cart_get(grid, 2, dims, periods, coords, e)
    CHECK(all(periods .eqv. [.false., .true.]) .and. all(coords == [rank, 0]))
    call MPI_Dist_graph_create_adjacent(grid, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, e)
    CHECK(ins == 1 .and. outs == 1 .and. .not. weighted)
    call MPI_Dist_graph_create_adjacent(grid, 0, dims, MPI_WEIGHTS_EMPTY, 0, dims, MPI_WEIGHTS_EMPTY, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, e)
    CHECK(ins == 0 .and. weighted)
  end subroutine

  subroutine handlers()
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Comm) :: comm
    character(MPI_MAX_ERROR_STRING) :: message
    integer :: digits(2), code, class, length
    call MPI_Op_create(append, .false., op, e)
    call MPI_Allreduce([rank + 1, 7 - rank], digits, 2, MPI_INTEGER, op, MPI_COMM_WORLD, e)
    CHECK(all(digits == [123, 765]))
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(comm, handler, e)
    call MPI_Send(digits, 1, MPI_INTEGER, 41, 0, comm, code)
    CHECK(handled_code == code .and. handled_object == INTEGER_OF(comm))
    call MPI_Error_class(code, class, e)
    call MPI_Error_string(code, message, length, e)
    CHECK(class == MPI_ERR_RANK .and. index(message, 'dest = 41') > 0 .and. length == len_trim(message))
    call MPI_Send(digits, 1, MPI_DATATYPE_NULL, 0, 0, comm, code)
    call MPI_Error_class(code, class, e)
    CHECK(class == MPI_ERR_TYPE)
  end subroutine

  subroutine attributes()
    HANDLE(MPI_Comm) :: copy
    integer(address) :: value
    integer :: added, kept, dropped
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    CHECK(found .and. value >= 32767 .and. value <= huge(0))
    call MPI_Comm_create_keyval(add_state, sum_deleted, added, 100_address, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, kept, 0_address, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped, 0_address, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, added, wide, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, kept, -wide, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, dropped, wide, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, kept, 1_address, e)
    call MPI_Comm_get_attr(copy, added, value, found, e)
    CHECK(found .and. value == wide + 100)
    call MPI_Comm_get_attr(copy, kept, value, found, e)
    CHECK(found .and. value == -wide)
    call MPI_Comm_get_attr(copy, dropped, value, found, e)
    CHECK(.not. found)
    call MPI_Comm_free(copy, e)
    CHECK(deleted_sum == wide + 100 .and. copy == MPI_COMM_NULL)
  end subroutine

  subroutine generalized()
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer(address), volatile :: state
    integer :: count
    state = 8
    call MPI_Grequest_start(query_request, free_request, cancel_request, state, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    CHECK(FIELD(status, MPI_TAG) == 9 .and. count == 3 .and. state == -9)
  end subroutine

  subroutine windows()
    HANDLE(MPI_Win) :: win
    type(c_ptr) :: base
    integer, pointer, volatile :: memory(:)
    integer(address) :: value
    logical :: found
    call MPI_Win_allocate(8_address, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, e)
    call c_f_pointer(base, memory, [2])
    call MPI_Win_fence(0, win, e)
    call MPI_Put(rank, 1, MPI_INTEGER, right, 1_address, 1, MPI_INTEGER, win, e)
    call MPI_Win_fence(0, win, e)
    CHECK(memory(2) == left)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, e)
    CHECK(found .and. value == transfer(base, value))
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    CHECK(found .and. value == 8)
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, e)
    CHECK(found .and. value == 4)
    call MPI_Win_free(win, e)
#if !defined(MPIF)
    CHECK(MPI_Aint_add(wide, 3_address) == wide + 3)
#endif
  end subroutine

  subroutine files()
#if defined(MPI) && defined(ABI_mpich)
    external MPI_CONVERSION_FN_NULL ! missing from the module of MPICH 4.0
#endif
    HANDLE(MPI_File) :: file
    integer(MPI_OFFSET_KIND) :: bytes
    integer :: got(1)
    call MPI_Register_datarep('plain ', MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, extent_of_integer, &
                              4_address, e)
    call MPI_File_open(MPI_COMM_WORLD, 'numbers  ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, e)
    call MPI_File_set_view(file, 16_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'plain', MPI_INFO_NULL, e)
    call MPI_File_write_at_all(file, int(rank, MPI_OFFSET_KIND), [rank + 50], 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call MPI_File_read_at(file, int(left, MPI_OFFSET_KIND), got, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_close(file, e)
    inquire (file='numbers', size=bytes)
    CHECK(got(1) == left + 50 .and. bytes == 16 + 4 * ranks .and. file == MPI_FILE_NULL)
  end subroutine

  subroutine with_c()
    HANDLE(MPI_Comm) :: comm, copy
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer(address) :: value, expected
    integer :: keyval, got(1), failed_line
    logical :: found
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keyval, 0_address, e)
    call MPI_Comm_set_attr(comm, keyval, wide, e)
    call MPI_Sendrecv([rank], 1, MPI_INTEGER, rank, 11, got, 1, MPI_INTEGER, rank, 11, comm, status, e)
    call in_c(comm, MPI_INTEGER, status, MPI_STATUS_IGNORE, keyval, wide, copy, request, expected, failed_line)
    CHECK(failed_line == 0)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call MPI_Comm_get_attr(copy, keyval, value, found, e)
    CHECK(found .and. value == expected .and. request == MPI_REQUEST_NULL)
  end subroutine

  subroutine spawning()
    HANDLE(MPI_Comm) :: children
    character(4096) :: commands(2)
    character(12) :: words(2, 4)
    character(12) :: got(2)
    integer :: codes(2)
    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    words(1, :) = [character(12) :: 'children', ' first one', '', 'unread']
    words(2, :) = [character(12) :: 'children', 'second', 'and more', '']
    codes = -1
    ! Only the root reads the count and the arrays.
    call MPI_Comm_spawn_multiple(merge(2, huge(0), rank == 1), commands, words, [1, 1], &
                                 [MPI_INFO_NULL, MPI_INFO_NULL], 1, MPI_COMM_WORLD, children, codes, e)
    call MPI_Allgather(got, 0, MPI_CHARACTER, got, 12, MPI_CHARACTER, children, e)
    CHECK(all(got == ['2 first one', '3 second   ']) .and. all(codes == MPI_SUCCESS))
    call MPI_Comm_disconnect(children, e)
    call MPI_Comm_spawn(commands(1), ['child', '     '], 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, &
                        MPI_ERRCODES_IGNORE, e)
    call MPI_Allgather(got, 0, MPI_CHARACTER, got, 12, MPI_CHARACTER, children, e)
    CHECK(got(1) == '1')
    call MPI_Comm_disconnect(children, e)
  end subroutine

  subroutine as_child()
    HANDLE(MPI_Comm) :: parent
    character(12) :: report
    write (report, '(i1)') command_argument_count()
    call get_command_argument(2, report(3:))
    call MPI_Comm_get_parent(parent, e)
    call MPI_Allgather(report, 12, MPI_CHARACTER, name, 0, MPI_CHARACTER, parent, e)
    call MPI_Comm_disconnect(parent, e)
  end subroutine

  subroutine profiled()
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call PMPI_Barrier(MPI_COMM_WORLD, e)
    CHECK(barriers == 1 .and. e == MPI_SUCCESS)
    CHECK(MPI_Wtick() > 0 .and. MPI_Wtick() < 1)
  end subroutine

  subroutine own_features()
    integer, target :: space(1000)
    integer :: bytes
#if defined(F08)
    type(c_ptr) :: detached
    class(*), allocatable :: anything
    integer :: total
    call MPI_Buffer_attach(space, 4000)
    call MPI_Buffer_detach(detached, bytes)
    CHECK(transfer(detached, 0_address) == loc(space) .and. bytes == 4000)
    call MPI_Allreduce(comm=MPI_COMM_WORLD, op=MPI_MAX, sendbuf=rank, recvbuf=total, count=1, datatype=MPI_INTEGER)
    CHECK(total == ranks - 1)
    allocate (anything, source=MPI_COMM_SELF)
    CHECK(storage_size(anything) == 32)
#if !defined(ABI_ompi)
    space = rank
    call MPI_Bcast(space, 2_MPI_COUNT_KIND, MPI_INTEGER, 1, MPI_COMM_WORLD)
    CHECK(all(space(:3) == [1, 1, rank]))
#endif
#if defined(ABI_standard)
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
    call MPI_Buffer_detach(detached, bytes)
    CHECK(transfer(detached, 0_address) == transfer(c_loc(MPI_BUFFER_AUTOMATIC), 0_address))
#endif
#else
    integer :: unused(2), keyval
    logical :: found
    unused = 7
    call MPI_Buffer_attach(space, 4000, e)
    call MPI_Buffer_detach(unused, bytes, e)
    CHECK(all(unused == 7) .and. bytes == 4000)
#endif
#if defined(MPIF)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, keyval, 0, e)
    call MPI_Attr_put(MPI_COMM_WORLD, keyval, -3, e)
    call MPI_Attr_get(MPI_COMM_WORLD, keyval, unused(1), found, e)
    CHECK(found .and. all(unused == [-3, 7]))
    call MPI_Type_extent(MPI_DOUBLE_COMPLEX, unused(1), e)
    CHECK(all(unused == [16, 7]))
#else
    call MPI_Sizeof(1d0, bytes, e)
    CHECK(bytes == 8)
    call MPI_Sizeof(space, bytes, e)
    CHECK(bytes == 4)
#endif
  end subroutine

  subroutine mistakes()
    integer :: value(1)
    call MPI_Bcast(value, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, e) ! finishes
    if (name /= 'deadlock') error stop
    call MPI_Recv(value, 1, MPI_INTEGER, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e) ! waits
  end subroutine
end program
