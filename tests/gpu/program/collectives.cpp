// Collectives. The reference is the same call on host memory, which other tests compare with naive loops; the
// results must have the same bits, and the bytes around them must be untouched.
#include <cstring>
#include <functional>

#include "check.hpp"

namespace {

enum class Form { blocking, nonblocking, persistent };

struct Arguments {
  Form form;
  MPI_Comm comm;
  void* out;
  void* in;
};

struct Case {
  std::string name;
  std::function<void(const Arguments&)> call;
};

void complete(MPI_Request& request, Form form) {
  if (form == Form::persistent) MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (form == Form::persistent) MPI_Request_free(&request);
}

// A case that makes a collective, in any form, with arguments that may use `a`.
#define CASE(plain, immediate, ...)                                                         \
  Case {                                                                                    \
#plain "(" #__VA_ARGS__ ")", [=](const Arguments& a) {                                    \
      MPI_Request request = MPI_REQUEST_NULL;                                                 \
      if (a.form == Form::blocking) MPI_##plain(__VA_ARGS__, a.comm);                         \
      if (a.form == Form::nonblocking) MPI_##immediate(__VA_ARGS__, a.comm, &request);        \
      if (a.form == Form::persistent) MPI_##plain##_init(__VA_ARGS__, a.comm, MPI_INFO_NULL, &request); \
      complete(request, a.form);                                                              \
    } \
  }

struct Setting {
  MPI_Comm comm = MPI_COMM_WORLD;
  Form form = Form::blocking;
  Memory out = Memory::device;
  Memory in = Memory::device;
  std::size_t bytes = 0;  // of each array
  int out_offset = 0;
  int in_offset = 0;
};

// With this bit of every byte clear, no floating-point format has an infinity or a NaN, and products stay
// finite.
Data finite_noise(std::size_t bytes, int seed) {
  Data data = noise(bytes, job.rank, seed);
  for (std::uint8_t& byte : data) byte = byte % 16 == 0 ? 0 : (byte & 0x87) | 0x38;
  return data;
}

void compare_with_host(const Case& subject, const Setting& setting, const Data& out_data,
                       const Data& in_data) {
  describe(subject.name + " in form " + std::to_string(static_cast<int>(setting.form)) + " with arrays of " +
           std::to_string(setting.bytes));
  Data expected_out = out_data;
  Data expected_in = in_data;
  subject.call(
      {Form::blocking, setting.comm, &expected_out[setting.out_offset], &expected_in[setting.in_offset]});
  const Array out(out_data, setting.out);
  const Array in(in_data, setting.in);
  subject.call({setting.form, setting.comm, out.at(setting.out_offset), in.at(setting.in_offset)});
  expect_equal(in.get(), expected_in);
  expect_equal(out.get(), out_data);
}

void compare_with_host(const std::vector<Case>& cases, const Setting& setting) {
  static int seed = 0;
  const Data out = finite_noise(setting.bytes, ++seed);
  const Data in = finite_noise(setting.bytes, ++seed);
  for (const Case& subject : cases) compare_with_host(subject, setting, out, in);
}

// Uneven blocks with gaps between them, in reverse order. The count from rank i to rank j is as from j to i.
struct Blocks {
  Blocks(int peers, int unit, int me, MPI_Datatype type)
      : counts(peers), places(peers), bytes(peers), types(peers, type) {
    for (int i = peers - 1, place = 0; i >= 0; place += counts[i--] + 1) {
      counts[i] = (i + me + 2) % 3 * unit;
      places[i] = place;
      bytes[i] = place * static_cast<int>(sizeof(float));
    }
  }

  std::vector<int> counts;
  std::vector<int> places;
  std::vector<int> bytes;
  std::vector<MPI_Datatype> types;
};

std::size_t bytes_for(int n) { return (job.size + 4) * (2 * n + 1) * sizeof(float) + 64; }

// The collectives that both kinds of communicator have. `peers` is the size of the other group, if there is
// one.
std::vector<Case> common_cases(int n, int me, int peers, int root) {
  const MPI_Datatype t = MPI_FLOAT;
  const Blocks v(peers, n, 0, t);
  const Blocks w(peers, n, me, t);
  const int own = (me + 2) % 3 * n;
  return {
      CASE(Bcast, Ibcast, a.in, n, t, root),
      CASE(Gather, Igather, a.out, n, t, a.in, n, t, root),
      CASE(Gatherv, Igatherv, a.out, own, t, a.in, v.counts.data(), v.places.data(), t, root),
      CASE(Scatter, Iscatter, a.out, n, t, a.in, n + 1, t, root),
      CASE(Scatterv, Iscatterv, a.out, v.counts.data(), v.places.data(), t, a.in, own, t, root),
      CASE(Allgather, Iallgather, a.out, n, t, a.in, n, t),
      CASE(Allgatherv, Iallgatherv, a.out, own, t, a.in, v.counts.data(), v.places.data(), t),
      CASE(Alltoall, Ialltoall, a.out, n, t, a.in, n, t),
      CASE(Alltoallv, Ialltoallv, a.out, w.counts.data(), w.places.data(), t, a.in, w.counts.data(),
           w.places.data(), t),
      CASE(Alltoallw, Ialltoallw, a.out, w.counts.data(), w.bytes.data(), w.types.data(), a.in,
           w.counts.data(), w.bytes.data(), w.types.data()),
      CASE(Reduce, Ireduce, a.out, a.in, n, t, MPI_SUM, root),
      CASE(Allreduce, Iallreduce, a.out, a.in, n, t, MPI_SUM),
  };
}

std::vector<Case> world_cases(int n) {
  const MPI_Datatype t = MPI_FLOAT;
  const int root = job.size - 1;
  const bool at_root = job.rank == root;
  const Blocks v(job.size, n, 0, t);
  const Blocks w(job.size, n, job.rank, t);
  std::vector<int> growing(job.size, 2 * n);
  growing[0] = 1;
  std::vector<Case> cases = {
      CASE(Reduce_scatter, Ireduce_scatter, a.out, a.in, v.counts.data(), t, MPI_SUM),
      CASE(Reduce_scatter_block, Ireduce_scatter_block, a.out, a.in, n, t, MPI_SUM),
      CASE(Scan, Iscan, a.out, a.in, n, t, MPI_SUM),
      CASE(Exscan, Iexscan, a.out, a.in, n, t, MPI_SUM),
      CASE(Gather, Igather, at_root ? MPI_IN_PLACE : a.out, n, t, a.in, n, t, root),
      CASE(Scatter, Iscatter, a.out, n, t, at_root ? MPI_IN_PLACE : a.in, n, t, root),
      CASE(Allgather, Iallgather, MPI_IN_PLACE, 0, t, a.in, n, t),
      CASE(Allgatherv, Iallgatherv, MPI_IN_PLACE, 0, t, a.in, v.counts.data(), v.places.data(), t),
      CASE(Alltoall, Ialltoall, MPI_IN_PLACE, 0, t, a.in, n, t),
      CASE(Alltoallv, Ialltoallv, MPI_IN_PLACE, nullptr, nullptr, t, a.in, w.counts.data(), w.places.data(),
           t),
      CASE(Reduce, Ireduce, at_root ? MPI_IN_PLACE : a.out, a.in, n, t, MPI_SUM, root),
      CASE(Allreduce, Iallreduce, MPI_IN_PLACE, a.in, n, t, MPI_SUM),
      CASE(Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, a.in, growing.data(), t, MPI_SUM),
      CASE(Reduce_scatter_block, Ireduce_scatter_block, MPI_IN_PLACE, a.in, n, t, MPI_SUM),
      CASE(Scan, Iscan, MPI_IN_PLACE, a.in, n, t, MPI_SUM),
      CASE(Exscan, Iexscan, MPI_IN_PLACE, a.in, n, t, MPI_SUM),
  };
  for (Case& subject : common_cases(n, job.rank, job.size, root)) cases.push_back(std::move(subject));
  return cases;
}

std::vector<Case> reductions(int n, MPI_Datatype t, MPI_Op op) {
  return {CASE(Allreduce, Iallreduce, a.out, a.in, n, t, op), CASE(Scan, Iscan, a.out, a.in, n, t, op)};
}

void check_reductions(std::initializer_list<MPI_Datatype> types, std::initializer_list<MPI_Op> ops,
                      int n = 301) {
  int variant = 0;
  for (const MPI_Datatype type : types) {
    MPI_Aint lb = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lb, &extent);
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Type_get_name(type, name, &length);
    for (const MPI_Op op : ops) {
      // Whole vectors, vectors with a head, and single elements.
      const int size = static_cast<int>(extent);
      const int offsets[][2] = {{0, 0}, {size, size}, {size, 0}};
      const auto [out, in] = offsets[variant++ % 3];
      std::vector<Case> cases = reductions(n, type, op);
      for (Case& subject : cases)
        subject.name += std::string(" of ") + name + ", variant " + std::to_string(variant);
      compare_with_host(cases, {.bytes = std::size_t(n + 2) * size, .out_offset = out, .in_offset = in});
    }
  }
}

void subtract(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) static_cast<unsigned*>(inout)[i] -= 3 * static_cast<unsigned*>(in)[i];
}

}  // namespace

CHECK(collectives_in_every_form_stay_on_the_gpu) {
  const StaysOnGpu stays(job.kernels);
  for (const Form form : {Form::blocking, Form::nonblocking, Form::persistent})
    compare_with_host(world_cases(37), {.form = form, .bytes = bytes_for(37), .out_offset = 4 * job.rank});
}

CHECK(collectives_have_any_size) {
  const StaysOnGpu stays(job.kernels);
  for (const int n : {0, 1, 20'011})
    compare_with_host(world_cases(n), {.bytes = bytes_for(n), .in_offset = 16});
}

CHECK(collectives_reduce_and_scatter_more_in_place_than_scratch_memory_holds) {
  const StaysOnGpu stays(job.kernels);
  const int n = 2'200'001 / job.size;
  compare_with_host(
      {CASE(Reduce_scatter_block, Ireduce_scatter_block, MPI_IN_PLACE, a.in, n, MPI_DOUBLE, MPI_SUM)},
      {.bytes = n * sizeof(double) * job.size});
}

CHECK(collectives_mix_host_and_gpu_memory) {
  const Memory last = job.rank == job.size - 1 ? Memory::host : Memory::device;
  const std::vector<Case> cases = world_cases(1001);
  const std::size_t bytes = bytes_for(1001);
  compare_with_host(cases, {.out = last, .in = last, .bytes = bytes});
  compare_with_host(cases,
                    {.form = Form::persistent, .out = Memory::pinned, .in = Memory::managed, .bytes = bytes});
}

CHECK(collectives_keep_every_kind_of_gpu_memory_on_the_gpu) {
  const StaysOnGpu stays(job.kernels);
  const Memory first = job.rank == 0 ? Memory::pool : Memory::device;
  const std::vector<Case> cases = world_cases(1001);
  const std::size_t bytes = bytes_for(1001);
  compare_with_host(cases, {.form = Form::nonblocking, .out = first, .in = first, .bytes = bytes});
  compare_with_host(cases, {.out = Memory::pool, .in = Memory::managed, .bytes = bytes});
  if (available(Memory::mapped))
    compare_with_host(cases, {.out = Memory::variable, .in = Memory::mapped, .bytes = bytes});
}

CHECK(collectives_reduce_to_the_same_bits_as_on_the_host) {
  const StaysOnGpu stays(job.kernels);
  check_reductions(
      {MPI_INT8_T, MPI_UINT8_T, MPI_INT16_T, MPI_UINT16_T, MPI_INT, MPI_UNSIGNED, MPI_INT64_T, MPI_UINT64_T},
      {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR});
  check_reductions({MPIX_C_FLOAT16, MPIX_BFLOAT16, MPI_FLOAT, MPI_DOUBLE},
                   {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX});
  check_reductions({MPI_COMPLEX4, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX}, {MPI_SUM, MPI_PROD});
  check_reductions({MPI_2INT, MPI_FLOAT_INT, MPI_2DOUBLE_PRECISION}, {MPI_MINLOC, MPI_MAXLOC});
  check_reductions({MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_LONG_INT}, {MPI_MINLOC, MPI_MAXLOC});
  compare_with_host(reductions(301, MPI_DOUBLE, MPI_SUM), {.bytes = 2500, .out_offset = 3, .in_offset = 1});
}

CHECK(collectives_reduce_extreme_values_as_the_host_does) {
  // Zeros, limits, subnormals and, for integers, all that overflows. NaNs are left out, whose payloads may
  // differ.
  const auto check = [](MPI_Datatype type, std::size_t size, std::vector<std::uint64_t> values,
                        std::initializer_list<MPI_Op> ops) {
    for (const int n : {1, 2, 3, 7, 16, 17, 33, 65}) {
      const Data choices = noise(n, job.rank, n);
      Data data(n * size);
      for (int i = 0; i < n; ++i) std::memcpy(&data[i * size], &values[choices[i] % values.size()], size);
      for (const MPI_Op op : ops)
        compare_with_host(reductions(n, type, op)[0], {.bytes = data.size()}, data, data);
    }
  };
  check(MPI_INT8_T, 1, {0, 1, 0x7f, 0x80, 0xff}, {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX});
  check(MPI_INT64_T, 8, {0, 1, ~0ULL, ~0ULL >> 1, 1ULL << 63}, {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX});
  check(MPI_REAL2, 2, {0, 0x8000, 1, 0x83ff, 0x3c00, 0x6800, 0x7bff, 0x7c00}, {MPI_SUM, MPI_MIN, MPI_MAX});
  check(MPIX_BFLOAT16, 2, {0, 0x8000, 1, 0x807f, 0x3f80, 0x4380, 0x7f7f, 0x7f80},
        {MPI_SUM, MPI_MIN, MPI_MAX});
  check(MPI_FLOAT, 4, {0, 0x80000000, 1, 0x807fffff, 0x3f800000, 0x7f7fffff, 0x7f800000},
        {MPI_SUM, MPI_MIN, MPI_MAX});
  check(MPI_DOUBLE, 8, {0, 1ULL << 63, 1, 0x3ffULL << 52, 0x434ULL << 52, 0xc34ULL << 52},
        {MPI_SUM, MPI_PROD, MPI_MIN});
}

CHECK(local_calls_pack_the_most_scattered_face_of_a_cube) {
  if (job.rank != 0) return;
  constexpr int kEdge = 256;
  constexpr int kFace = kEdge * kEdge;
  const int sizes[] = {kEdge, kEdge, kEdge};
  const int subsizes[] = {kEdge, kEdge, 1};
  const int starts[] = {0, 0, 0};
  std::vector<int> places(kFace);
  for (int i = 0; i < kFace; ++i) places[i] = i * kEdge;
  MPI_Datatype types[3];
  MPI_Type_vector(kFace, 1, kEdge, MPI_DOUBLE, &types[0]);
  MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &types[1]);
  MPI_Type_create_indexed_block(kFace, 1, places.data(), MPI_DOUBLE, &types[2]);

  const Data face = noise(kFace * 8, 0);
  Data content(std::size_t{kFace} * kEdge * 8);
  for (int i = 0; i < kFace; ++i) std::memcpy(&content[std::size_t(places[i]) * 8], &face[i * 8], 8);
  const Array cube(content);
  const StaysOnGpu stays;
  for (MPI_Datatype& type : types) {
    const Array packed(Data(face.size()));
    int position = 0;
    MPI_Type_commit(&type);
    MPI_Pack(cube.at(), 1, type, packed.at(), kFace * 8, &position, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    EXPECT(position == kFace * 8);
    expect_equal(packed.get(), face);
  }
}

CHECK(collectives_reduce_what_the_kernels_cannot) {
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(subtract, 0, &op);
  check_reductions({MPI_UNSIGNED}, {op});
  MPI_Op_free(&op);
  check_reductions({MPI_LONG_DOUBLE}, {MPI_SUM, MPI_MAX});
  check_reductions({MPI_LONG_DOUBLE_INT}, {MPI_MINLOC});
}

CHECK(collectives_have_derived_datatypes) {
  const StaysOnGpu stays(job.kernels);
  MPI_Datatype t = MPI_DATATYPE_NULL;
  MPI_Type_vector(50, 2, 3, MPI_FLOAT, &t);
  MPI_Type_commit(&t);
  compare_with_host({CASE(Bcast, Ibcast, a.in, job.rank == 0 ? 2 : 200, job.rank == 0 ? t : MPI_FLOAT, 0),
                     CASE(Alltoall, Ialltoall, a.out, 100, MPI_FLOAT, a.in, 1, t),
                     CASE(Allgather, Iallgather, MPI_IN_PLACE, 0, t, a.in, 1, t),
                     CASE(Alltoall, Ialltoall, MPI_IN_PLACE, 0, t, a.in, 1, t),
                     CASE(Allreduce, Iallreduce, a.out, a.in, 2, t, MPI_SUM)},
                    {.bytes = bytes_for(150)});
  MPI_Type_free(&t);
}

CHECK(collectives_join_two_groups) {
  if (job.size < 2) return skip("needs two ranks");
  const int first_size = job.size / 2;
  const bool first = job.rank < first_size;
  const int me = first ? job.rank : job.rank - first_size;
  const int peers = first ? job.size - first_size : first_size;
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, first, 0, &group);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, first ? first_size : 0, 0, &inter);
  std::vector<Case> cases = common_cases(37, me, peers, first ? 0 : me == 0 ? MPI_ROOT : MPI_PROC_NULL);
  cases.push_back(
      CASE(Reduce_scatter_block, Ireduce_scatter_block, a.out, a.in, 5 * peers, MPI_FLOAT, MPI_SUM));
  {
    const StaysOnGpu stays(job.kernels);
    for (const Form form : {Form::blocking, Form::persistent})
      compare_with_host(cases, {.comm = inter, .form = form, .bytes = bytes_for(37)});
  }
  compare_with_host(cases,
                    {.comm = inter, .in = first ? Memory::host : Memory::device, .bytes = bytes_for(37)});
  MPI_Comm_free(&inter);
  MPI_Comm_free(&group);
}

CHECK(collectives_follow_a_topology) {
  constexpr int kCount = 1003;
  const MPI_Datatype t = MPI_FLOAT;
  const std::vector<int> counts{kCount, kCount, 7, 7};
  const std::vector<int> places{20, 40 + kCount, 10, 0};
  const std::vector<MPI_Aint> bytes(places.begin(), places.end());
  const std::vector<MPI_Datatype> types(4, MPI_BYTE);
  const std::vector<int> same(4, 7);
  const std::vector<Case> cases = {
      CASE(Neighbor_allgather, Ineighbor_allgather, a.out, kCount, t, a.in, kCount, t),
      CASE(Neighbor_allgatherv, Ineighbor_allgatherv, a.out, 7, t, a.in, same.data(), places.data(), t),
      CASE(Neighbor_alltoall, Ineighbor_alltoall, a.out, kCount, t, a.in, kCount, t),
      CASE(Neighbor_alltoallv, Ineighbor_alltoallv, a.out, counts.data(), places.data(), t, a.in,
           counts.data(), places.data(), t),
      CASE(Neighbor_alltoallw, Ineighbor_alltoallw, a.out, counts.data(), bytes.data(), types.data(), a.in,
           counts.data(), bytes.data(), types.data())};
  for (const int periodic : {0, 1}) {
    const int dims[] = {job.size, 1};
    const int periods[] = {periodic, periodic};
    MPI_Comm grid = MPI_COMM_NULL;
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &grid);
    {
      const StaysOnGpu stays;
      for (const Form form : {Form::blocking, Form::nonblocking, Form::persistent})
        compare_with_host(cases, {.comm = grid, .form = form, .bytes = bytes_for(kCount)});
    }
    compare_with_host(cases, {.comm = grid, .out = Memory::pool, .bytes = bytes_for(kCount)});
    MPI_Comm_free(&grid);
  }
}

// Nothing between the calls lets a slow rank catch up, so ranks are often in different ones.
CHECK(collectives_alternate_between_host_and_gpu_without_a_pause) {
  constexpr int kCalls = 300;
  const Data choices = noise(kCalls, 0);
  const Data start = noise(kCalls, job.rank, 1);
  const Array gpu(start);
  Data host = start;
  const auto on_host = [&](int i) { return choices[i] % 3 == 0 || choices[i] % 16 == job.rank; };
  for (int i = 0; i < kCalls; ++i)
    MPI_Bcast(on_host(i) ? &host[i] : gpu.at(i), 1, MPI_BYTE, i % job.size, MPI_COMM_WORLD);
  const Data result = gpu.get();
  for (int i = 0; i < kCalls; ++i)
    EXPECT((on_host(i) ? host : result)[i] == noise(kCalls, i % job.size, 1)[i]);
}

CHECK(collectives_take_one_launch_on_each_gpu) {
  if (!cuda::is_double() || !job.kernels) return skip("counts the double's launches");
  const Array out(noise(8000 * job.size, job.rank));
  const Array in(8000 * job.size);
  const long before = cuda::count("launches");
  MPI_Allreduce(out.at(), in.at(), 1000, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  MPI_Alltoall(out.at(), 1000, MPI_LONG, in.at(), 1000, MPI_LONG, MPI_COMM_WORLD);
  EXPECT(sum_over_ranks(cuda::count("launches") - before) == (job.spread ? 4 : 2));
}

CHECK(collectives_sum_on_each_nodes_gpus_before_they_cross_the_network) {
  MPI_Comm node = MPI_COMM_NULL;
  int seat = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &seat);
  MPI_Comm_free(&node);
  const StaysOnGpu stays(job.has_kernels && (job.direct || job.across_nodes) && seat != 0);
  for (const Form form : {Form::blocking, Form::nonblocking})
    compare_with_host({CASE(Allreduce, Iallreduce, a.out, a.in, 50'001, MPI_FLOAT, MPI_SUM),
                       CASE(Allreduce, Iallreduce, MPI_IN_PLACE, a.in, 3, MPI_FLOAT, MPI_SUM)},
                      {.form = form, .bytes = 200'004});
}

CHECK(local_calls_pack_and_reduce) {
  MPI_Datatype t = MPI_DATATYPE_NULL;
  MPI_Type_vector(50, 2, 3, MPI_FLOAT, &t);
  MPI_Type_commit(&t);
  const auto local = [](const char* name, std::function<void(void*, void*)> call) {
    return Case{name, [call = std::move(call)](const Arguments& a) { call(a.out, a.in); }};
  };
  int at = 0;
  MPI_Aint far = 0;
  const std::vector<Case> cases = {
      local("pack", [&](void* out, void* in) { MPI_Pack(out, 2, t, in, 1000, &(at = 3), MPI_COMM_WORLD); }),
      local("unpack",
            [&](void* out, void* in) { MPI_Unpack(out, 1000, &(at = 3), in, 2, t, MPI_COMM_WORLD); }),
      local("pack external",
            [&](void* out, void* in) { MPI_Pack_external("external32", out, 2, t, in, 1000, &(far = 3)); }),
      local("unpack external",
            [&](void* out, void* in) { MPI_Unpack_external("external32", out, 1000, &(far = 3), in, 2, t); }),
      local("reduce", [&](void* out, void* in) { MPI_Reduce_local(out, in, 300, MPI_FLOAT, MPI_SUM); })};
  {
    const StaysOnGpu stays(job.kernels);
    compare_with_host({cases[0], cases[1], cases[4]}, {.bytes = 2000});
  }
  compare_with_host(cases, {.bytes = 2000});
  compare_with_host(cases, {.out = Memory::host, .bytes = 2000});
  compare_with_host(cases, {.in = Memory::host, .bytes = 2000});
  MPI_Type_free(&t);
}
