function(party abi mpi)
  add_executable(party_${abi} party.c)
  target_link_libraries(party_${abi} PRIVATE shoal_options ${mpi})
endfunction()

party(standard shoal_mpi)
foreach(abi mpich ompi)
  if(real_${abi}_FOUND)
    party(${abi} PkgConfig::real_${abi})
    set_target_properties(party_${abi} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()

shoal_pytest(dynamic)
