// Host lists, host files of every dialect, and what a batch system has allocated. No name is sent to DNS: a
// container's own may not resolve.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

std::string host_name();

std::string_view without_user(std::string_view host);
// A name without a domain matches the same name with one.
bool same_name(std::string_view first, std::string_view second);
bool is_this_host(std::string_view host);

// Refuses what ssh or a shell might read as anything but "[user@]host".
Error check_host_name(std::string_view host);

// Each appends to `hosts`. In a list such as "a:2,b" a name without a count has one slot.
Error read_host_list(std::string_view list, std::vector<Slots>& hosts);
Error read_host_file(const std::string& path, std::vector<Slots>& hosts);
// Slurm's notation, such as "node[01-03],gpu7" and "4(x3),2".
Error read_slurm_hosts(const std::string& nodes, std::string_view tasks, std::vector<Slots>& hosts);
// Slurm's or PBS's; nothing outside one.
Error read_allocation(std::vector<Slots>& hosts);

}  // namespace shoal::launcher
