// Sees every transfer of a rank that runs with `--strict`. No message then travels without one.
#pragma once

#include "p2p/transfer.hpp"

namespace shoal::p2p {

class Inspector {
 public:
  virtual ~Inspector() = default;

  // For a persistent request, within the call that has its arguments.
  virtual void prepared(Transfer& transfer) = 0;
  // May change its mode and its mark.
  virtual void starting(Transfer& transfer) = 0;
  virtual void matched(const Transfer& receive, const Announcement& about) = 0;
  virtual void finished(const Transfer& transfer) = 0;
};

}  // namespace shoal::p2p
