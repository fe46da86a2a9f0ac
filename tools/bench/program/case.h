// What a benchmark case is. Every buffer holds doubles with whole values, and a rank's input is a ramp:
// element i is origin(rank) + i. Origins change with every batch and every step, and sums of them are
// exact, so a stale, missing or misplaced element differs from the one expected.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#include "buffers.h"

enum { kFaces = 6 };

// One case at one size, as seen by one rank.
typedef struct {
  int rank;
  int ranks;
  int count;  // The size asked for, in doubles.
  const Memory* memory;
  double* in;
  double* out;
  unsigned generation;  // With `shift`, selects the origins. Both are the same on every rank.
  int shift;
  long calls;  // In the latest batch.
  bool warm;   // For a case that does more in the first call of a batch.

  // Set by the case's `prepare`.
  size_t in_count;
  size_t out_count;
  int operations;  // How many reported operations one call makes: a round trip is two.
  int block;
  int* send_counts;  // Owns the three arrays after it.
  int* send_offsets;
  int* receive_counts;
  int* receive_offsets;
  MPI_Request* requests;
  MPI_Datatype types[2 * kFaces];
  int type_count;
  MPI_Datatype* block_types;
  bool has_persistent;
  MPI_Request request;  // See forms.h.
  bool has_ring;
  MPI_Comm ring;
  bool has_window;
  MPI_Win window;
  bool has_file;
  MPI_File file;
  int descriptor;  // The same file, for the check.
} Run;

typedef struct {
  const char* name;
  void (*prepare)(Run*);  // Sets the shape. Does not communicate, and has no buffers yet.
  void (*call)(Run*);
  bool (*check)(const Run*, const double* result);
  void (*floor)(Run*);    // The same traffic with no MPI, or null.
  double (*gauge)(Run*);  // For a case that is not a timed loop: this rank's reading, in `unit`.
  void (*reset)(Run*);    // Before each batch, for a result that builds up over its calls.
  const char* unit;
  const char* ranks;  // Rank counts to run at by default, where they differ from the family's.
  bool step;          // Rewrite the input before each call and read the result after.
  bool bare;          // Never a step, because the ranks do not go call by call together.
  bool one_way;       // Senders may run ahead of receivers.
  bool unsized;       // Has no size, and no GPU form.
} Case;

typedef struct {
  const char* name;
  const char* ranks;  // Rank counts to run at by default.
  bool pair;          // Needs exactly two ranks.
  const Case* cases;  // Ends with a null name.
} Family;

extern const Family kPointToPoint;
extern const Family kCollectives;
extern const Family kSteps;
extern const Family kDatatypes;
extern const Family kOneSided;
extern const Family kFiles;
extern const Family kPacking;
extern const Family kMatching;
extern const Family kIdle;
extern const Family kMoreMessages;
extern const Family kMoreCollectives;
extern const Family kObjects;

double origin(const Run* run, int rank);

// Whether result[at + i] is first + slope * i for all i < count. Describes the first difference on stderr.
bool expect_ramp(const Run* run, const double* result, size_t at, size_t count, double first, double slope);

// Whether the whole result is the input of the other rank of a pair.
bool check_from_partner(const Run* run, const double* result);

// Rank 0 sends its input to rank 1, which answers with its own.
void round_trip(Run* run, int count, MPI_Datatype type);

// An empty message from one rank of a pair to the other.
void signal_from(const Run* run, int sender, int tag);

void wait_for_requests(Run* run, int count);

// Frees what `prepare` made.
void release(Run* run);
