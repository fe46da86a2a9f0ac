#include "abis/standard.hpp"

namespace shoal::bindings {

const Abi kAbi = {
    .handle_mask = UINT64_MAX,
    .status_size = 32,
    .status_fields = 0,
    .status_private = 16,
    .errors_are_classes = false,
    .version = "",
};

}  // namespace shoal::bindings
