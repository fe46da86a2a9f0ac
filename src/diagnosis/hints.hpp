// What a report can say of the cause, beyond who waits for whom. Each function returns whole paragraphs, with
// a blank line before each, or nothing.
#pragma once

#include "diagnosis/calls.hpp"

namespace shoal::diagnosis {

// Sets the members' calls of one collective side by side: the first on record, up to the disputed one, in
// which they differ in kind or root, or else the disputed one.
std::string compare_calls(const Scene& scene, const Dispute& dispute);

// The near misses among these waiting ranks.
std::string hints(const Scene& scene, const std::vector<int>& ranks);

}  // namespace shoal::diagnosis
