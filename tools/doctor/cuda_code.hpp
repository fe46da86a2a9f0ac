// The CUDA code in a file, and whether a card can run it. Each source file leaves one fat binary, a *part*,
// with an image for each architecture that it was compiled for. The driver needs one image of each part.
#pragma once

#include "doctor/binary.hpp"
#include "doctor/findings.hpp"

namespace shoal::doctor {

// What the driver offers.
struct Cards {
  int cuda = 0;                // the driver's version, such as 12040 for 12.4
  std::set<int> capabilities;  // such as 86 for 8.6

  auto fields() { return std::tie(cuda, capabilities); }
};

struct Image {
  enum class Reach { onward, family, exact };

  bool is_ptx;
  int capability;
  Reach reach;  // sm_100, sm_100f or sm_100a
  int cuda;     // the oldest driver that compiles its PTX

  bool suits(int card) const;
  std::string name() const;
};

using Part = std::vector<Image>;

// Those that hold code.
Result<std::vector<Part>> cuda_parts(const Binary& binary);

// Of a file that the user has not `named`, only what will fail is worth saying.
void examine_cuda_code(const Binary& binary, bool named, const Cards& cards, Findings& findings);

std::string cuda_version(int version);

}  // namespace shoal::doctor
