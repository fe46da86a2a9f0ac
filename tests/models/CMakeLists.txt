# Spin turns each model into a verifier, which must find nothing, and must find each planted bug.
# To see the steps that lead to an error, run the verifier in its directory, and then again with -r.
find_program(SPIN spin)
if(NOT SPIN)
  shoal_skipped_test(models)
  return()
endif()

# shoal_model(NAME [FILE...]): NAME.pml, with the bugs that it and those included files define.
function(shoal_model name)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${directory})
  add_custom_command(OUTPUT ${directory}/pan.c COMMAND ${SPIN} -a ${CMAKE_CURRENT_SOURCE_DIR}/${name}.pml
                     DEPENDS ${name}.pml bell.pml planted.pml WORKING_DIRECTORY ${directory})
  add_executable(model_${name} ${directory}/pan.c)
  target_compile_options(model_${name} PRIVATE -O1 -g0 -w -DSAFETY -fno-sanitize=all)
  set_target_properties(model_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${directory})

  add_test(NAME model_${name} COMMAND model_${name} -n -w22 WORKING_DIRECTORY ${directory})
  set_tests_properties(model_${name} PROPERTIES PASS_REGULAR_EXPRESSION "errors: 0"
                                                FAIL_REGULAR_EXPRESSION "not completed;too small")
  foreach(file ${name}.pml ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(STRINGS ${file} bugs REGEX "^#define BUG_")
    foreach(bug IN LISTS bugs)
      string(REGEX MATCH "BUG_([A-Z_]+) ([0-9]+)" bug "${bug}")
      string(TOLOWER model_${name}_finds_${CMAKE_MATCH_1} test)
      add_test(NAME ${test} COMMAND model_${name} -n -w22 WORKING_DIRECTORY ${directory})
      set_tests_properties(${test} PROPERTIES ENVIRONMENT BUG=${CMAKE_MATCH_2}
                           PASS_REGULAR_EXPRESSION "pan:1: (assertion violated|invalid end state)")
    endforeach()
  endforeach()
endfunction()

shoal_model(ring)
shoal_model(pipe)
shoal_model(sleep bell.pml)
shoal_model(board)
shoal_model(locks)
shoal_model(proof)
