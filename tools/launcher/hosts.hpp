// Host lists and host files of every dialect. A job runs on one node, so they must name only this machine,
// and what is left of them is a number of slots. No name is sent to DNS: a container's own may not resolve.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

std::string host_name();

Error require_this_host(std::string_view name);

// The slots in a list such as "a:2,a".
Result<int> read_host_list(std::string_view list);

// The slots in a file; 0 if it names the machine once with no count, which stands for all of its cores.
Result<int> read_host_file(const std::string& path);

}  // namespace shoal::launcher
