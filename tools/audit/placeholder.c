// An empty library, for the internal ones of Open MPI that its wrappers link into programs that use nothing
// in them.
typedef int nothing;  // C allows no empty file
