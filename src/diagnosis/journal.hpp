// What a rank keeps in shared memory for those who explain it: its recent calls, what it waits for once it
// has slept a while, and how it ended. Only that rank writes its page, under its lock. The page outlives the
// process, and readers trust none of it.
#pragma once

#include <atomic>
#include <string_view>

#include "diagnosis/record.hpp"
#include "shm/node.hpp"

namespace shoal::diagnosis {

// How the program's ABI writes the special ranks and tags.
struct Spellings {
  int any_source;
  int any_tag;
  int proc_null;
};

// What the rank has chosen, for the report to send.
struct Protocols {
  int ranks;  // on its node
  int spins;
  Bytes eager_bytes;
  Bytes pipe_bytes;
  Bytes round_bytes;
  std::array<char, 64> network;  // the transport's name, or empty; it need not end in a 0

  static Protocols of(int ranks, const shm::Tuning& tuning) {
    return {ranks, tuning.spins, tuning.eager_bytes, tuning.pipe_bytes, tuning.round_bytes};
  }
};

// A collective in which the rank found that the members disagree.
struct Dispute {
  CommId comm;
  std::uint64_t sequence;  // 0 if there has been none
};

struct Page {
  static constexpr std::uint64_t kRecords = 64;

  // Twice the number of calls so far, plus one while the last has not returned. Like the records it is
  // written plainly: a reader may see a torn call, but proofs never rest on one.
  std::uint64_t cursor;
  std::array<Record, kRecords> records;

  // Odd while a Stall is published, which it guards as a sequence lock. It changes whenever the rank does
  // anything.
  alignas(2 * kCacheLine) std::atomic<std::uint64_t> epoch;
  // How often every waiting thread has looked at everything in vain, and found the Stall still true.
  std::atomic<std::uint64_t> looks;
  // The one word that others write: ranks are stuck unless this one buffers more. Publishes nothing.
  mutable std::atomic<bool> must_buffer;
  shm::Offset stall;
  Bytes stall_bytes;
  shm::Nanoseconds stalled_at;

  shm::Offset profile;  // see profile.hpp; 0 if there is none
  int pid;
  Spellings spellings;
  Protocols protocols;
  Dispute dispute;
  std::array<Address, 32> backtrace;    // of its end; stops at the first 0
  bool crashed;                         // the backtrace is that of a signal
  std::array<char, 512> fault;          // what the address of a fault was, in words
  std::array<char, 25 * kKiB> modules;  // see list_modules()
  // For interpreted programs: texts such as "train.py:12", each ending in a 0. A Record::site that is an
  // offset in here, where no code can lie, names one.
  std::array<char, 16 * kKiB> places;
};
static_assert(sizeof(Page) <= shm::kJournalBytes);

class Journal {
 public:
  explicit Journal(shm::Node& node);
  Journal(const Journal&) = delete;

  Page& page() const { return *page_; }
  Record& latest() const { return page_->records[page_->cursor / 2 % Page::kRecords]; }
  bool in_call() const { return page_->cursor & 1; }

  Record& enter(std::uint16_t function, const void* site) const {
    Page& page = *page_;
    const std::uint64_t cursor = (page.cursor | 1) + 2;
    Record& record = page.records[cursor / 2 % Page::kRecords];
    record.site = reinterpret_cast<Address>(site);
    record.head = {function, false, false};
    page.cursor = cursor;
    return record;
  }
  void leave() const { page_->cursor &= ~std::uint64_t{1}; }

  // Keeps a call the latest one across a stretch in which callbacks or other threads may make calls.
  class Bookmark {
   public:
    explicit Bookmark(const Journal& journal) : journal_(journal) {
      if constexpr (!kEnabled) return;
      cursor_ = journal.page_->cursor;
      record_ = journal.latest();
    }
    Bookmark(const Bookmark&) = delete;
    ~Bookmark() {
      if (kEnabled && journal_.page_->cursor != cursor_) [[unlikely]]
        journal_.resume(record_);
    }

    const Record& record() const { return record_; }

   private:
    const Journal& journal_;
    std::uint64_t cursor_;
    Record record_;
  };

  // Publishes an encoded Stall in place of any other. False if shared memory has run out.
  bool publish(std::string_view stall);
  void withdraw() const;

  // For a rank that is about to end. Safe in the handler of a fatal signal.
  void note_backtrace() const;
  void note_fault(std::string_view words) const;

 private:
  void resume(const Record& record) const;

  shm::Node& node_;
  Page* page_;
  Bytes stall_room_ = 0;
};

}  // namespace shoal::diagnosis
