#include "launcher/inquiries.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>

#include "job/protocol.hpp"

namespace shoal::launcher {

job::Descriptor file_of(std::string_view bytes) {
  job::Descriptor file(memfd_create("shoal-journals", MFD_CLOEXEC));
  job::write_all(file.get(), bytes);
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

// A job that cannot be asked runs all the same.
Inquiries::Inquiries(Loop& loop, std::uint64_t job, Callback on_inquiry) {
  auto listener = job::listen_at(text("{}{:x}-{}", job::kInquiryPrefix, job, getpid()));
  if (!listener.ok()) return;
  listener_ = Watched(loop, std::move(*listener), [this, on_inquiry = std::move(on_inquiry)] {
    job::Descriptor asker(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    // Left open, the listener would keep the loop spinning. This callback runs as a copy.
    if (!asker && (errno == EMFILE || errno == ENFILE)) listener_ = {};
    if (!asker || !job::trusted_peer(asker.get())) return;
    askers_.push_back(std::move(asker));
    if (askers_.size() == 1) on_inquiry();
  });
}

void Inquiries::answer(std::string_view journals) {
  for (const job::Descriptor& asker : std::exchange(askers_, {})) {
    const job::Descriptor file = file_of(journals);
    const int attached[] = {file.get()};
    job::send_message(asker.get(), "+", attached);
  }
}

}  // namespace shoal::launcher
