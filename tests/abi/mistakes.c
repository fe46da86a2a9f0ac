// Makes the mistake that its argument names, under the default error handlers.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  const char* mistake = argv[argc - 1];
  MPI_Win window;
  if (strcmp(mistake, "early") == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Init(NULL, NULL);
  if (strcmp(mistake, "twice") == 0) MPI_Init(NULL, NULL);
  if (strcmp(mistake, "rank") == 0) MPI_Send(&argc, 1, MPI_INT, 7, 0, MPI_COMM_WORLD);
  if (strcmp(mistake, "window") == 0) MPI_Win_create(&argc, -4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Finalize();
  if (strcmp(mistake, "late") == 0) MPI_Barrier(MPI_COMM_WORLD);
  puts("survived");
  return 0;
}
