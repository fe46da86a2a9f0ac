// The standard ABI's constants are all numbers, so its table refers to no symbol.
#pragma once

#include "abi.hpp"
