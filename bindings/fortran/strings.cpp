#include "fortran/strings.hpp"

#include <algorithm>

namespace shoal::bindings::fortran {
namespace {

constexpr char kUnwritten[] = "\xff\x01";  // is no text in any encoding that a program would use

}  // namespace

InString::InString(const char* text, std::size_t length, Leading leading) : text_(text, length) {
  text_.erase(text_.find_last_not_of(' ') + 1);
  if (leading == Leading::dropped) text_.erase(0, text_.find_first_not_of(' '));
}

// C writes up to one of its limits, or to a length that the program gave, whatever the program's string
// holds.
OutString::OutString(char* text, std::size_t length) : text_(text, length), result_(kUnwritten) {
  result_.resize(length + std::max(kC.max_library_version_string, kC.max_port_name));
}

OutString::~OutString() {
  const std::string_view result = result_.c_str();
  if (result == kUnwritten) return;
  std::fill(text_.begin(), text_.end(), ' ');
  result.copy(text_.data(), text_.size());
}

Words Words::commands(const char* texts, std::size_t length, int count) {
  std::vector<InString> list;
  list.reserve(std::max(count, 0));
  for (int i = 0; i < count; ++i) list.emplace_back(texts + i * length, length);
  Words words;
  words.add(std::move(list));
  return words;
}

Words Words::arguments(const char* texts, std::size_t length, int count) {
  Words words;
  if (kDialect.argv_null.is(texts) || kDialect.argvs_null.is(texts)) return words;
  for (int row = 0; row < count; ++row) {
    std::vector<InString> list;
    for (const char* text = texts + row * length; *InString(text, length).get(); text += count * length)
      list.emplace_back(text, length);
    words.add(std::move(list));
  }
  return words;
}

// Moving a vector leaves its elements where they are, so the pointers stay valid.
void Words::add(std::vector<InString> words) {
  std::vector<char*>& pointers = pointers_.emplace_back();
  for (InString& word : words_.emplace_back(std::move(words))) pointers.push_back(word.get());
  pointers.push_back(nullptr);
  lists_.push_back(pointers.data());
}

}  // namespace shoal::bindings::fortran
