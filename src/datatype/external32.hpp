// Conversion to and from external32: big-endian, IEEE, and with the sizes that the standard fixes.
#pragma once

#include "datatype/definition.hpp"

namespace shoal {

// The external side holds `count * type.external_size` bytes.
void to_external32(const void* native, Count count, const Definition& type, std::byte* external);
void from_external32(void* native, Count count, const Definition& type, const std::byte* external);

}  // namespace shoal
