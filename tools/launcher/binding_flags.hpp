// The small languages in the values of --bind-to, --map-by, --rank-by and --rankfile.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

Error parse_bind_to(std::string_view value, BindingPolicy& policy);
Error parse_map_by(std::string_view value, BindingPolicy& policy);
Error parse_rank_by(std::string_view value, BindingPolicy& policy);
Error read_rank_file(const std::string& path, BindingPolicy& policy);

}  // namespace shoal::launcher
