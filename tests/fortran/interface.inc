! Lets one source use mpif.h, `use mpi` or `use mpi_f08`, whichever of MPIF, MPI and F08 is defined.
#if defined(MPIF)
#define USE_MPI include 'mpif.h'
#elif defined(MPI)
#define USE_MPI use mpi
#else
#define USE_MPI use mpi_f08
#endif

#if defined(F08)
#define HANDLE(kind) type(kind)
#define INTEGER_OF(handle) handle%MPI_VAL
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(name, field) name%field
#define FIELD_AT(name, i, field) name(i)%field
#else
#define HANDLE(kind) integer
#define INTEGER_OF(handle) handle
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(name, field) name(field)
#define FIELD_AT(name, i, field) name(field, i)
#endif

#define CHECK(condition) call check(condition, __LINE__)
