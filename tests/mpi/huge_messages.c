// Messages, scratch space and statuses past 2^31 and 2^32 bytes.
#include <limits.h>

#include "huge.h"

// In words of 4 bytes. Both fit an int.
enum { kPast31 = (1 << 29) + 100003, kPast32 = (1 << 30) + 100003 };

static Block sent(Block block, unsigned factor) {
  fill_huge(block, factor);
  return block;
}

static void check_status(const MPI_Status* status, MPI_Count words) {
  MPI_Count bytes;
  MPI_Get_elements_x(status, MPI_BYTE, &bytes);
  CHECK_EQ(bytes, words * 4);
  CHECK_EQ(count_of(status, MPI_UNSIGNED), words);
  CHECK_EQ(count_of(status, MPI_BYTE), MPI_UNDEFINED);
}

static void send_past_32(Block (*make)(unsigned*, MPI_Aint)) {
  if (rank == 0) {
    MPI_Send(sent(thin_block(NULL, kPast32), 3).words, kPast32, MPI_UNSIGNED, 1, 0, MPI_COMM_WORLD);
    return;
  }
  const Block in = make(NULL, kPast32);
  MPI_Status status;
  MPI_Probe(0, 0, MPI_COMM_WORLD, &status);
  check_status(&status, kPast32);
  MPI_Recv(in.words, kPast32 + 1, MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD, &status);
  check_status(&status, kPast32);
  CHECK(huge_holds(in, 3) && in.words[kPast32] == 0);
}
CASE_ON(a_message_past_4_gib_arrives_with_its_size_in_the_status, 2) { send_past_32(thin_block); }
COSTLY_CASE(a_message_past_4_gib_fills_every_page_of_real_memory, 2) { send_past_32(real_block); }

COSTLY_CASE(a_strided_message_past_4_gib_is_packed_on_the_way, 2) {
  // Ranks exchange the two halves of the data: a contiguous buffer is cut into pieces that lie in two blocks.
  enum { kHalf = kPast31 };
  unsigned* space = reserve(5 * GIB);
  const Block low = thin_block(space, kHalf), high = thin_block(space + kHalf + 1001, kHalf);
  MPI_Datatype type;
  MPI_Type_vector(2, kHalf, rank == 0 ? kHalf + 1001 : -(kHalf + 1001), MPI_UNSIGNED, &type);
  MPI_Type_commit(&type);
  if (rank == 0) {
    fill_huge(low, 5), fill_huge(high, 7);
    MPI_Ssend(low.words, 1, type, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(high.words, 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(huge_holds(high, 5) && huge_holds(low, 7) && low.words[kHalf] == 0);
  }
  MPI_Type_free(&type);
}

COSTLY_CASE(sendrecv_replace_makes_a_scratch_copy_past_2_gib, 2) {
  if (rank == 0) {
    const Block both = sent(real_block(NULL, kPast31), 3);
    MPI_Sendrecv_replace(both.words, kPast31, MPI_UNSIGNED, 1, 0, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(huge_holds(both, 5));
  } else {
    const Block out = sent(thin_block(NULL, kPast31), 5), in = thin_block(NULL, kPast31);
    MPI_Sendrecv(out.words, kPast31, MPI_UNSIGNED, 0, 0, in.words, kPast31, MPI_UNSIGNED, 0, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(huge_holds(in, 3));
  }
}

CASE_ON(a_datatype_past_4_gib_reports_its_size_where_that_fits, 1) {
  MPI_Datatype type;
  MPI_Count bytes, lower, extent;
  int narrow;
  MPI_Type_vector(3, INT_MAX, INT_MAX, MPI_DOUBLE, &type);
  MPI_Type_size(type, &narrow);
  MPI_Type_size_x(type, &bytes);
  MPI_Type_get_extent_x(type, &lower, &extent);
  CHECK(narrow == MPI_UNDEFINED && bytes == 24LL * INT_MAX && lower == 0 && extent == bytes);
  MPI_Type_free(&type);
}

// Each rank ends with the sum of all ranks' factors, which are 1 to `size`.
static unsigned total(void) { return size * (size + 1U) / 2; }

COSTLY_CASE(bcast_and_allreduce_pass_4_gib, 2) {
  const Block out = sent(thin_block(NULL, kPast32), rank + 1), in = thin_block(NULL, kPast32);
  MPI_Allreduce(out.words, in.words, kPast32, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  CHECK(huge_holds(in, total()));
  MPI_Bcast(out.words, kPast32, MPI_UNSIGNED, 1, MPI_COMM_WORLD);
  CHECK(huge_holds(out, 2));
}

COSTLY_CASE(reduce_and_scan_pass_2_gib, 3) {
  const Block out = sent(thin_block(NULL, kPast31), rank + 1), in = thin_block(NULL, kPast31);
  MPI_Request request;
  MPI_Ireduce(out.words, in.words, kPast31, MPI_UNSIGNED, MPI_SUM, 1, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 1) CHECK(huge_holds(in, total()));
  MPI_Scan(out.words, in.words, kPast31, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  CHECK(huge_holds(in, (rank + 1U) * (rank + 2U) / 2));
}

// One block of `count` words for each rank, one after another.
static unsigned* thin_blocks(Block* blocks, MPI_Aint count) {
  unsigned* space = reserve(size * count * 4);
  for (int i = 0; i < size; ++i) blocks[i] = thin_block(space + i * count, count);
  return space;
}

COSTLY_CASE(blocks_past_2_gib_are_exchanged_gathered_and_scattered, 2) {
  Block outs[kMaxRanks], ins[kMaxRanks];
  unsigned *out = thin_blocks(outs, kPast31), *in = thin_blocks(ins, kPast31);
  for (int i = 0; i < size; ++i) fill_huge(outs[i], (rank + 1) * 10 + i);
  MPI_Alltoall(out, kPast31, MPI_UNSIGNED, in, kPast31, MPI_UNSIGNED, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK(huge_holds(ins[i], (i + 1) * 10 + rank));
  MPI_Reduce_scatter_block(out, in, kPast31, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  CHECK(huge_holds(ins[0], total() * 10 + size * rank));
  MPI_Scatter(out, kPast31, MPI_UNSIGNED, ins[rank].words, kPast31, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, kPast31, MPI_UNSIGNED, MPI_COMM_WORLD);
  for (int i = 0; i < size; ++i) CHECK(huge_holds(ins[i], 10 + i));
}

COSTLY_CASE(in_place_calls_past_2_gib_work_on_real_memory, 2) {
  const Block both = sent(real_block(NULL, kPast31), rank + 1);
  const int counts[] = {rank == 0 ? 0 : kPast31, rank == 0 ? kPast31 : 0}, displs[] = {0, 0};
  const long before = peak_kib();
  MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, both.words, counts, displs, MPI_UNSIGNED,
                MPI_COMM_WORLD);
  CHECK(huge_holds(both, next + 1));
  MPI_Allreduce(MPI_IN_PLACE, both.words, kPast31, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
  CHECK(huge_holds(both, total()));
  // Neither call needs a second copy of the data.
  CHECK(peak_kib() - before < 256 * 1024);
}

#if MPI_VERSION >= 4
static const MPI_Count kBytes = 4LL * kPast32;

CASE_ON(a_count_past_2_to_the_32_is_sent_and_reported, 2) {
  const Block block = thin_block(NULL, kPast32);
  MPI_Request request;
  MPI_Status status;
  MPI_Count count;
  if (rank == 0)
    MPI_Isend_c(sent(block, 9).words, kBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
  else
    MPI_Irecv_c(block.words, kBytes + 5, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, &status);
  MPI_Get_count_c(&status, MPI_BYTE, &count);
  CHECK(huge_holds(block, 9) && (rank == 0 || count == kBytes));
}

COSTLY_CASE(collectives_take_counts_past_2_to_the_32, 2) {
  const Block out = thin_block(NULL, kPast32), in = thin_block(NULL, kPast32);
  if (rank == 0) fill_huge(out, 3);
  MPI_Request request;
  MPI_Allreduce_init_c(out.words, in.words, kBytes, MPI_BYTE, MPI_BXOR, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  CHECK(huge_holds(in, 3));

  // Rank 1 sends everything to rank 0, and nothing else moves.
  fill_huge(out, 11);
  const MPI_Count sent_counts[] = {rank == 1 ? kBytes : 0, 0},
                  received_counts[] = {0, rank == 0 ? kBytes : 0};
  const MPI_Aint displs[] = {0, 0};
  MPI_Alltoallv_c(out.words, sent_counts, displs, MPI_BYTE, in.words, received_counts, displs, MPI_BYTE,
                  MPI_COMM_WORLD);
  CHECK(huge_holds(in, rank == 0 ? 11 : 3));
}

static MPI_Count reduced_bytes;

static void copy_bytes(void* in, void* inout, int* count, MPI_Datatype* type) {
  CHECK(*count > 0 && *type == MPI_BYTE);
  memcpy(inout, in, *count);
  reduced_bytes += *count;
}

COSTLY_CASE(a_user_operation_that_takes_an_int_gets_a_large_count_in_parts, 1) {
  const Block in = sent(thin_block(NULL, kPast32), 3), inout = thin_block(NULL, kPast32);
  MPI_Op op;
  MPI_Op_create(copy_bytes, 0, &op);
  MPI_Reduce_local_c(in.words, inout.words, kBytes, MPI_BYTE, op);
  CHECK(reduced_bytes == kBytes && huge_holds(inout, 3));
  MPI_Op_free(&op);
}

COSTLY_CASE(packing_and_buffered_sends_pass_2_gib, 1) {
  const Block out = sent(thin_block(NULL, kPast31), 3), packed = thin_block(NULL, kPast31),
              in = thin_block(NULL, kPast31);
  MPI_Datatype type;
  MPI_Count bytes, position = 0;
  MPI_Type_contiguous_c(4LL * kPast31, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Pack_size_c(1, type, MPI_COMM_WORLD, &bytes);
  MPI_Pack_c(out.words, 1, type, packed.words, bytes, &position, MPI_COMM_WORLD);
  CHECK(position == 4LL * kPast31 && huge_holds(packed, 3));

  void* buffer = real_block(NULL, kPast31 + MPI_BSEND_OVERHEAD).words;
  MPI_Buffer_attach_c(buffer, bytes + MPI_BSEND_OVERHEAD);
  MPI_Bsend_c(packed.words, position, MPI_PACKED, 0, 0, MPI_COMM_WORLD);
  fill_huge(packed, 0);
  MPI_Recv(in.words, 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Buffer_detach_c(&buffer, &position);
  CHECK(position == bytes + MPI_BSEND_OVERHEAD && huge_holds(in, 3));
  MPI_Type_free(&type);
}
#endif
