foreach(topic diagnosis launchers links run)
  shoal_pytest(cluster_${topic} test_${topic}.py)
endforeach()
