// Stands for PyTorch. The string makes the symbol's name depend on _GLIBCXX_USE_CXX11_ABI.
#pragma once

#include <string>

namespace framework {

int register_operator(const std::string& name);

}  // namespace framework
