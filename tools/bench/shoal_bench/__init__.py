"""The driver of `shoal bench`: runs one MPI program under several MPIs and compares the timings."""
