#include "datatype/packing.hpp"

#include "datatype/buffer.hpp"
#include "datatype/external32.hpp"

namespace shoal {
namespace {

// What a call names its arguments.
struct Names {
  const char* count;
  const char* packed;
  const char* packed_size;
};

constexpr Names kPackNames = {"incount", "outbuf", "outsize"};
constexpr Names kUnpackNames = {"outcount", "inbuf", "insize"};

Result<Bytes> total_size(const char* name, Count count, Bytes each) {
  if (count < 0) return fail(ErrorClass::count, "{} = {} is negative", name, count);
  Bytes total = 0;
  if (__builtin_mul_overflow(count, each, &total))
    return fail(ErrorClass::count, "{} = {} elements of {} bytes do not fit 64 bits", name, count, each);
  return total;
}

// The packed length of `count` elements, provided that the buffer has that much after `position`.
Result<Bytes> checked_length(const Names& names, Count count, Bytes each, const void* packed, Bytes size,
                             Bytes position) {
  SHOAL_LET(length, total_size(names.count, count, each));
  if (size < 0) return fail(ErrorClass::arg, "{} = {} is negative", names.packed_size, size);
  if (position < 0) return fail(ErrorClass::arg, "position = {} is negative", position);
  if (length > size - position)
    return fail(ErrorClass::truncate, "{} = {} makes {} bytes, which from position = {} run past {} = {}",
                names.count, count, length, position, names.packed_size, size);
  if (!packed && length > 0) return fail(ErrorClass::arg, "{} is a null pointer", names.packed);
  return length;
}

Error check_datarep(std::string_view datarep) {
  if (datarep == "external32") return {};
  return fail(ErrorClass::unsupported_datarep, R"(datarep = "{}" is not "external32")", datarep);
}

}  // namespace

Result<Bytes> pack_size(Count incount, const Datatype& type) {
  return total_size("incount", incount, type.size());
}

Error pack(const void* inbuf, Count incount, const Datatype& type, void* outbuf, Bytes outsize,
           Bytes& position) {
  SHOAL_LET(length, checked_length(kPackNames, incount, type.size(), outbuf, outsize, position));
  Buffer::of(inbuf, incount, &type).pack(0, static_cast<std::byte*>(outbuf) + position, length);
  position += length;
  return {};
}

Error unpack(const void* inbuf, Bytes insize, Bytes& position, void* outbuf, Count outcount,
             const Datatype& type) {
  SHOAL_LET(length, checked_length(kUnpackNames, outcount, type.size(), inbuf, insize, position));
  Buffer::of(outbuf, outcount, &type).unpack(0, static_cast<const std::byte*>(inbuf) + position, length);
  position += length;
  return {};
}

Result<Bytes> pack_external_size(std::string_view datarep, Count incount, const Datatype& type) {
  SHOAL_TRY(check_datarep(datarep));
  return total_size("incount", incount, type.definition().external_size);
}

Error pack_external(std::string_view datarep, const void* inbuf, Count incount, const Datatype& type,
                    void* outbuf, Bytes outsize, Bytes& position) {
  SHOAL_TRY(check_datarep(datarep));
  const Definition& definition = type.definition();
  SHOAL_LET(length, checked_length(kPackNames, incount, definition.external_size, outbuf, outsize, position));
  to_external32(inbuf, incount, definition, static_cast<std::byte*>(outbuf) + position);
  position += length;
  return {};
}

Error unpack_external(std::string_view datarep, const void* inbuf, Bytes insize, Bytes& position,
                      void* outbuf, Count outcount, const Datatype& type) {
  SHOAL_TRY(check_datarep(datarep));
  const Definition& definition = type.definition();
  SHOAL_LET(length,
            checked_length(kUnpackNames, outcount, definition.external_size, inbuf, insize, position));
  from_external32(outbuf, outcount, definition, static_cast<const std::byte*>(inbuf) + position);
  position += length;
  return {};
}

}  // namespace shoal
