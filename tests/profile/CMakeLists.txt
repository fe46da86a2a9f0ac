shoal_pytest(profile)
if(SHOAL_SANITIZE)
  # Beside other tests, a rank can start so late that the profile rightly blames it and not the one that dawdles.
  set_tests_properties(profile PROPERTIES RUN_SERIAL TRUE)
endif()
