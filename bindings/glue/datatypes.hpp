// Making and inspecting datatypes, and packing.
#pragma once

#include <algorithm>

#include "datatype/constructors.hpp"
#include "datatype/packing.hpp"
#include "entry.hpp"
#include "glue/host_memory.hpp"

namespace shoal::bindings::glue {

using Type = Ref<Datatype>&;

inline Error type_contiguous(Form form, Count count, Datatype& old, Type type) {
  return assign(type, shoal::type_contiguous(form, count, old));
}

inline Error type_vector(Form form, Count count, Count blocklength, Count stride, Datatype& old, Type type) {
  return assign(type, shoal::type_vector(form, count, blocklength, stride, old));
}

inline Error type_create_hvector(Form form, Count count, Count blocklength, Bytes stride, Datatype& old,
                                 Type type) {
  return assign(type, shoal::type_hvector(form, count, blocklength, stride, old));
}

inline Error type_indexed(Form form, Count count, Numbers lengths, Numbers displs, Datatype& old, Type type) {
  return assign(type, shoal::type_indexed(form, count, lengths, displs, old));
}

inline Error type_create_hindexed(Form form, Count count, Numbers lengths, Numbers displs, Datatype& old,
                                  Type type) {
  return assign(type, shoal::type_hindexed(form, count, lengths, displs, old));
}

inline Error type_create_indexed_block(Form form, Count count, Count length, Numbers displs, Datatype& old,
                                       Type type) {
  return assign(type, type_indexed_block(form, count, length, displs, old));
}

inline Error type_create_hindexed_block(Form form, Count count, Count length, Numbers displs, Datatype& old,
                                        Type type) {
  return assign(type, type_hindexed_block(form, count, length, displs, old));
}

inline Error type_create_struct(Form form, Count count, Numbers lengths, Numbers displs, const void* types,
                                Type type) {
  std::vector<Datatype*> members(count);
  for (Count i = 0; i < count; ++i) {
    members[i] = find<HandleKind::datatype>(load_handle(types, i));
    if (!members[i]) return bad_handle(HandleKind::datatype, text("types[{}]", i), load_handle(types, i));
  }
  return assign(type, shoal::type_struct(form, count, lengths, displs, members.data()));
}

inline ArrayConstants array_constants() {
  return {kNative.order_c,          kNative.order_fortran,     kNative.distribute_none,
          kNative.distribute_block, kNative.distribute_cyclic, kNative.distribute_dflt_darg};
}

inline Error type_create_subarray(Form form, int ndims, Numbers sizes, Numbers subsizes, Numbers starts,
                                  int order, Datatype& old, Type type) {
  return assign(type, type_subarray(form, ndims, sizes, subsizes, starts, order, old, array_constants()));
}

inline Error type_create_darray(Form form, int size, int rank, int ndims, Numbers gsizes, Ints distribs,
                                Ints dargs, Ints psizes, int order, Datatype& old, Type type) {
  return assign(type, type_darray(form, size, rank, ndims, gsizes, distribs.data(), dargs.data(),
                                  psizes.data(), order, old, array_constants()));
}

inline Error type_create_resized(Form form, Datatype& old, Bytes lb, Bytes extent, Type type) {
  return assign(type, type_resized(form, old, lb, extent));
}

inline Error type_dup(Datatype& old, Type type) {
  SHOAL_TRY(assign(type, shoal::type_dup(old)));
  return copy_attributes(old, *type);
}

inline Error type_create_f90_real(int precision, int range, Type type) {
  return assign(type, process().builtins.f90_real(precision, range));
}

inline Error type_create_f90_complex(int precision, int range, Type type) {
  return assign(type, process().builtins.f90_complex(precision, range));
}

inline Error type_create_f90_integer(int range, Type type) {
  return assign(type, process().builtins.f90_integer(range));
}

inline Error type_match_size(int type_class, int size, Type type) {
  return assign(type, process().builtins.match_size(static_cast<TypeClass>(type_class), size));
}

inline Error type_get_value_index(Datatype& value, Datatype& index, Type pair) {
  pair = process().builtins.get_value_index(value, index);
  return {};
}

inline Error type_commit(Held<HandleKind::datatype> type) {
  type.object->commit();
  return {};
}

inline Error type_free(Held<HandleKind::datatype> type) {
  if (type.object->predefined())
    return fail(ErrorClass::type, "datatype ({}) is predefined, and cannot be freed",
                type.object->describe());
  SHOAL_TRY(delete_attributes(*type.object));
  type.free();
  return {};
}

inline Error type_size(Datatype& type, Count& size) { return assign(size, type.size()); }

inline Error type_get_extent(Datatype& type, Bytes& lb, Bytes& extent) {
  lb = type.lb();
  return assign(extent, type.extent());
}

inline Error type_get_true_extent(Datatype& type, Bytes& lb, Bytes& extent) {
  lb = type.true_lb();
  return assign(extent, type.true_extent());
}

inline Error type_get_envelope(Datatype& type, int& integers, int& addresses, int& datatypes, int& combiner) {
  SHOAL_LET(envelope, type.envelope(Form::plain));
  integers = int_or_undefined(envelope.integers);
  addresses = int_or_undefined(envelope.addresses);
  datatypes = int_or_undefined(envelope.datatypes);
  return assign(combiner, envelope.combiner);
}

inline Error type_get_envelope_c(Datatype& type, Count& integers, Count& addresses, Count& large_counts,
                                 Count& datatypes, int& combiner) {
  SHOAL_LET(envelope, type.envelope(Form::large));
  integers = envelope.integers;
  addresses = envelope.addresses;
  large_counts = envelope.large_counts;
  datatypes = envelope.datatypes;
  return assign(combiner, envelope.combiner);
}

inline Error get_contents(Form form, Datatype& type, const TypeEnvelope& room, int* integers,
                          Bytes* addresses, Count* large_counts, void* datatypes) {
  SHOAL_LET(contents, type.contents(form, room));
  std::copy(contents.integers.begin(), contents.integers.end(), integers);
  std::copy(contents.addresses.begin(), contents.addresses.end(), addresses);
  std::copy(contents.large_counts.begin(), contents.large_counts.end(), large_counts);
  for (Count i = 0; i < std::ssize(contents.datatypes); ++i)
    store_handle(datatypes, i, publish<HandleKind::datatype>(contents.datatypes[i]));
  return {};
}

inline Error type_get_contents(Datatype& type, int max_integers, int max_addresses, int max_datatypes,
                               std::span<int> integers, std::span<Bytes> addresses, void* datatypes) {
  return get_contents(Form::plain, type, {max_integers, max_addresses, 0, max_datatypes}, integers.data(),
                      addresses.data(), nullptr, datatypes);
}

inline Error type_get_contents_c(Datatype& type, Count max_integers, Count max_addresses,
                                 Count max_large_counts, Count max_datatypes, std::span<int> integers,
                                 std::span<Bytes> addresses, std::span<Count> large_counts, void* datatypes) {
  return get_contents(Form::large, type, {max_integers, max_addresses, max_large_counts, max_datatypes},
                      integers.data(), addresses.data(), large_counts.data(), datatypes);
}

inline Error type_set_name(Datatype& type, std::string_view name) {
  type.set_name(name.substr(0, kNative.max_object_name - 1));
  return {};
}

inline Error type_get_name(const Datatype* type, char* name, int& length) {
  return assign(length,
                copy_string(type ? type->name() : "MPI_DATATYPE_NULL", name, kNative.max_object_name));
}

inline Error pack(const void* inbuf, Count incount, Datatype& type, void* outbuf, Bytes outsize,
                  Bytes& position, Communicator& /*comm*/) {
  SHOAL_TRY(check_data("inbuf incount datatype", inbuf, incount, type));
  const gpu::Argument data = elements(inbuf, incount, type);
  const gpu::Argument target = packed(outbuf, outsize, position, shoal::pack_size(incount, type));
  SHOAL_LET(done, packed_on_gpu(data, target, gpu::Direction::pack, position));
  if (done) return {};
  return on_host(data, target, [&](const void* in, void* out) {
    return shoal::pack(in, incount, type, out, outsize, position);
  });
}

inline Error unpack(const void* inbuf, Bytes insize, Bytes& position, void* outbuf, Count outcount,
                    Datatype& type, Communicator& /*comm*/) {
  SHOAL_TRY(check_data("outbuf outcount datatype", outbuf, outcount, type));
  const gpu::Argument source = packed(inbuf, insize, position, shoal::pack_size(outcount, type));
  const gpu::Argument data = elements(outbuf, outcount, type);
  SHOAL_LET(done, packed_on_gpu(data, source, gpu::Direction::unpack, position));
  if (done) return {};
  return on_host(source, data, [&](const void* in, void* out) {
    return shoal::unpack(in, insize, position, out, outcount, type);
  });
}

inline Error pack_size(Count incount, Datatype& type, Communicator& /*comm*/, Count& size) {
  return assign(size, shoal::pack_size(incount, type));
}

inline Error pack_external(const char* datarep, const void* inbuf, Count incount, Datatype& type,
                           void* outbuf, Bytes outsize, Bytes& position) {
  SHOAL_TRY(check_data("inbuf incount datatype", inbuf, incount, type));
  return on_host(elements(inbuf, incount, type),
                 packed(outbuf, outsize, position, shoal::pack_external_size(datarep, incount, type)),
                 [&](const void* in, void* out) {
                   return shoal::pack_external(datarep, in, incount, type, out, outsize, position);
                 });
}

inline Error unpack_external(const char* datarep, const void* inbuf, Bytes insize, Bytes& position,
                             void* outbuf, Count outcount, Datatype& type) {
  SHOAL_TRY(check_data("outbuf outcount datatype", outbuf, outcount, type));
  return on_host(packed(inbuf, insize, position, shoal::pack_external_size(datarep, outcount, type)),
                 elements(outbuf, outcount, type), [&](const void* in, void* out) {
                   return shoal::unpack_external(datarep, in, insize, position, out, outcount, type);
                 });
}

inline Error pack_external_size(const char* datarep, Count incount, Datatype& type, Bytes& size) {
  return assign(size, shoal::pack_external_size(datarep, incount, type));
}

inline Error get_address(const void* location, Bytes& address) {
  return assign(address, reinterpret_cast<Bytes>(location));
}

// Addresses wrap around.
inline Bytes aint_add(Bytes base, Bytes disp) { return static_cast<Bytes>(std::uint64_t(base) + disp); }
inline Bytes aint_diff(Bytes first, Bytes second) {
  return static_cast<Bytes>(std::uint64_t(first) - second);
}

// The functions that MPI 3.0 removed.

inline Error type_extent(Datatype& type, Bytes& extent) { return assign(extent, type.extent()); }
inline Error type_lb(Datatype& type, Bytes& lb) { return assign(lb, type.lb()); }
inline Error type_ub(Datatype& type, Bytes& ub) { return assign(ub, type.lb() + type.extent()); }

inline Error type_hvector(int count, int blocklength, Bytes stride, Datatype& old, Type type) {
  return type_create_hvector(Form::plain, count, blocklength, stride, old, type);
}

inline Error type_hindexed(int count, Ints lengths, Numbers displs, Datatype& old, Type type) {
  return type_create_hindexed(Form::plain, count, lengths.data(), displs, old, type);
}

inline Error type_struct(int count, Ints lengths, Numbers displs, const void* types, Type type) {
  return type_create_struct(Form::plain, count, lengths.data(), displs, types, type);
}

}  // namespace shoal::bindings::glue
