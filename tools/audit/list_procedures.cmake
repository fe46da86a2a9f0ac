# Writes OUTPUT, a PROCEDURE(name) line for each function that HEADER declares and for those that only Fortran has.
file(READ ${HEADER} header)
string(REGEX MATCHALL " PMPI_[A-Za-z0-9_]+\\(" declared "${header}")
string(TOLOWER "${declared}" declared)
string(REGEX REPLACE " p(mpi_[a-z0-9_]+)\\(" "\\1" names "${declared}")
foreach(name address errhandler_create errhandler_get errhandler_set type_extent type_hindexed type_hvector type_lb
             type_struct type_ub f_sync_reg alloc_mem_cptr win_allocate_cptr win_allocate_shared_cptr
             win_shared_query_cptr conversion_fn_null)
  list(APPEND names mpi_${name})
endforeach()
foreach(owner "" comm_ type_ win_)
  list(APPEND names mpi_${owner}dup_fn mpi_${owner}null_copy_fn mpi_${owner}null_delete_fn)
endforeach()
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE ".+" "PROCEDURE(\\0)\n")
file(WRITE ${OUTPUT} ${names})
