// Where `shoal why` asks for a whole job's journals. Every steward and supervisor listens at an abstract
// address that tells the job and the process, and the answer is a memory file.
#pragma once

#include "launcher/loop.hpp"

namespace shoal::launcher {

// A memory file that holds `bytes`, and is read from its start.
job::Descriptor file_of(std::string_view bytes);

class Inquiries {
 public:
  // `on_inquiry` must lead to answer().
  Inquiries(Loop& loop, std::uint64_t job, Callback on_inquiry);
  Inquiries(const Inquiries&) = delete;

  void answer(std::string_view journals);

 private:
  Watched listener_;
  std::vector<job::Descriptor> askers_;
};

}  // namespace shoal::launcher
