#include "diagnosis/journal.hpp"

#include <unistd.h>

#include <cstring>

#include "diagnosis/system.hpp"

namespace shoal::diagnosis {

Journal::Journal(shm::Node& node) : node_(node), page_(node.at<Page>(node.reserve(shm::kJournalBytes))) {
  if constexpr (!kEnabled) return;
  page_->pid = getpid();
  page_->spellings = {kAnySource, kAnyTag, kProcNull};
  page_->protocols = Protocols::of(node.host.ranks_on_node(), node.tuning);
  // A rank that is killed outright has no later chance to say where its code lies.
  list_modules(page_->modules);
  node.bell(node.rank).journal.store(node.offset_of(page_), std::memory_order_release);
}

void Journal::resume(const Record& record) const {
  Record& copy = enter(record.head.function, nullptr);
  copy = record;
  copy.head.resumed = true;
}

bool Journal::publish(std::string_view stall) {
  withdraw();
  if (std::ssize(stall) > stall_room_) {
    if (stall_room_ > 0) node_.free(page_->stall, stall_room_);
    stall_room_ = round_up(2 * std::ssize(stall), shm::kPage);
    page_->stall = node_.allocate(stall_room_);
    if (page_->stall == 0) stall_room_ = 0;
  }
  if (stall_room_ == 0) return false;
  std::memcpy(node_.at(page_->stall), stall.data(), stall.size());
  page_->stall_bytes = std::ssize(stall);
  page_->stalled_at = node_.host.now();
  list_modules(page_->modules);
  page_->epoch.fetch_add(1);
  return true;
}

void Journal::withdraw() const {
  if (page_->epoch.load(std::memory_order_relaxed) & 1) page_->epoch.fetch_add(1);
}

void Journal::note_backtrace() const {
  // A forked worker shares the page, but does not speak for the rank.
  if (page_->pid != getpid()) return;
  list_modules(page_->modules);
  page_->crashed = trace_stack(page_->backtrace);
}

void Journal::note_fault(std::string_view words) const {
  if (page_->pid == getpid()) page_->fault[words.copy(page_->fault.data(), page_->fault.size() - 1)] = '\0';
}

}  // namespace shoal::diagnosis
