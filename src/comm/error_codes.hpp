// The strings of the predefined error classes, and the classes, codes and strings that a program adds. Needs
// no Process.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace shoal {

std::string_view class_name(ErrorClass kind);    // "MPI_ERR_COUNT"
std::string_view class_string(ErrorClass kind);  // "invalid count"

// Numbers are the caller's ABI's: those up to `last_predefined`, its MPI_ERR_LASTCODE, are not kept here.
class ErrorCodes {
 public:
  explicit ErrorCodes(int last_predefined) : last_predefined_(last_predefined) {}

  int add_class();
  // `error_class` is an added class, or a predefined one that the caller has checked.
  Result<int> add_code(int error_class);
  Error add_string(int code, std::string_view string);
  Error remove_class(int error_class);
  Error remove_code(int code);
  Error remove_string(int code);

  // Both are empty unless the program has added `code`, as a class or a code.
  std::optional<int> class_of(int code) const;
  std::optional<std::string_view> string_of(int code) const;

  // MPI_LASTUSEDCODE.
  int last_used() const { return added_.empty() ? last_predefined_ : added_.rbegin()->first; }

 private:
  struct Added {
    int error_class;  // its own number if it is a class
    std::optional<std::string> string;
  };

  Result<Added*> find(std::string_view argument, int code);

  int last_predefined_;
  std::map<int, Added> added_;
};

}  // namespace shoal
