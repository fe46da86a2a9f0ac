foreach(topic diagnosis launchers links run)
  shoal_pytest(cluster_${topic} LIGHT test_${topic}.py)
endforeach()
