#include "framework.hpp"

int framework::register_operator(const std::string& name) { return static_cast<int>(name.size()); }
