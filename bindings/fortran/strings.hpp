// Fortran's strings are padded with blanks, and their lengths follow the other arguments. These classes are
// temporaries like those of arguments.hpp.
#pragma once

#include "fortran/arguments.hpp"

namespace shoal::bindings::fortran {

enum class Leading { dropped, kept };  // blanks count only at the start of a name or a message

class InString {
 public:
  InString(const char* text, std::size_t length, Leading leading = Leading::dropped);

  char* get() { return text_.data(); }

 private:
  std::string text_;
};

// The program's string stays as it was unless the call gives a result.
class OutString {
 public:
  OutString(char* text, std::size_t length);
  OutString(const OutString&) = delete;
  ~OutString();

  char* get() { return result_.data(); }

 private:
  std::span<char> text_;
  std::string result_;
};

// The room for a string and then its length, both of which in C count a terminator.
class Room {
 public:
  explicit Room(int* length)
      : length_(length), with_terminator_(*length + (*length > 0 && *length < INT32_MAX)) {}
  Room(const Room&) = delete;
  ~Room() { *length_ = with_terminator_ - (with_terminator_ > 0); }

  int* get() { return &with_terminator_; }

 private:
  int* length_;
  int with_terminator_;
};

// The commands and arguments of the spawn calls. `count` is 0 on the ranks that do not read them.
class Words {
 public:
  static Words commands(const char* texts, std::size_t length, int count);
  // Each row of a matrix with `count` rows is one program's arguments, and ends at a blank one.
  static Words arguments(const char* texts, std::size_t length, int count);

  char** list() { return lists_.empty() ? nullptr : lists_.front(); }
  char*** lists() { return lists_.empty() ? nullptr : lists_.data(); }

 private:
  void add(std::vector<InString> words);

  std::vector<std::vector<InString>> words_;
  std::vector<std::vector<char*>> pointers_;
  std::vector<char**> lists_;
};

}  // namespace shoal::bindings::fortran
