// Makes a program that was built for another MPI load Shoal, through the variables that the dynamic loader
// reads. Both ways rest on lib/shoal/, which holds a link for each library name that Shoal answers to.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

// Replaces whatever an enclosing launcher had set up. `executable` is examined only to choose automatically.
Error substitute(Environment& environment, Substitution how, const std::string& executable);

}  // namespace shoal::launcher
