// MPI_Pack and its relatives, on host memory. The native packed form is the data alone, with no header, so
// it matches a message of the same type signature. Types must be committed, except to ask for a size.
// On failure nothing is written and `position` keeps its value.
#pragma once

#include <string_view>

#include "datatype/datatype.hpp"

namespace shoal {

Result<Bytes> pack_size(Count incount, const Datatype& type);
Error pack(const void* inbuf, Count incount, const Datatype& type, void* outbuf, Bytes outsize,
           Bytes& position);
Error unpack(const void* inbuf, Bytes insize, Bytes& position, void* outbuf, Count outcount,
             const Datatype& type);

// `datarep` must be "external32".
Result<Bytes> pack_external_size(std::string_view datarep, Count incount, const Datatype& type);
Error pack_external(std::string_view datarep, const void* inbuf, Count incount, const Datatype& type,
                    void* outbuf, Bytes outsize, Bytes& position);
Error unpack_external(std::string_view datarep, const void* inbuf, Bytes insize, Bytes& position,
                      void* outbuf, Count outcount, const Datatype& type);

}  // namespace shoal
