#include "launcher/words.hpp"

#include <cctype>

#include "job/system.hpp"

namespace shoal::launcher {
namespace {

bool is_space(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

// Removes the first line from `rest`, whichever system's ending it has.
std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  if (!rest.empty()) rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  return line;
}

Error append_words(std::string_view line, Words& words) {
  if (line.find('\0') != std::string_view::npos)
    return bad_usage("this is not plain text; save the file as UTF-8");
  bool in_word = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (letter == '#' && !in_word) break;
    if (!is_space(letter) && !in_word) words.emplace_back();
    in_word = !is_space(letter);
    if (letter == '"' || letter == '\'') {
      const std::size_t close = line.find(letter, i + 1);
      if (close == std::string_view::npos) return bad_usage("the quote {} is not closed", letter);
      words.back() += line.substr(i + 1, close - i - 1);
      i = close;
    } else if (in_word) {
      words.back() += letter;
    }
  }
  return {};
}

}  // namespace

Error for_each_line(const std::string& path, const std::function<Error(const Words&)>& visit) {
  SHOAL_LET(contents, job::read_file(path));
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view rest = contents;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  Words words;
  bool empty = true;
  for (int number = 1; !rest.empty(); ++number) {
    Error error = append_words(take_line(rest), words);
    if (!error && !words.empty() && words.back() == "\\") {
      words.pop_back();
      if (!rest.empty()) continue;
    }
    if (!error && !words.empty()) error = visit(words);
    if (error) return bad_usage("{}:{}: {}", path, number, error.message());
    empty = empty && words.empty();
    words.clear();
  }
  return empty ? bad_usage("{} holds nothing but blank lines and comments", path) : Error();
}

Result<int> parse_count(std::string_view word, int most) {
  const auto count = job::parse_natural(word);
  if (!count || *count < 1 || *count > most)
    return bad_usage("'{}' is not a whole number from 1 to {}", word, most);
  return *count;
}

Result<std::vector<int>> parse_ranges(std::string_view list, char separator) {
  std::vector<int> numbers;
  for (const std::string_view range : job::split(list, separator)) {
    const auto ends = job::split(range, '-');
    const auto first = job::parse_natural(ends.front());
    const auto last = job::parse_natural(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || *last > kMaxRanks)
      return bad_usage("'{}' is not a list of numbers and ranges such as 0{}2-5", list, separator);
    for (int number = *first; number <= *last; ++number) numbers.push_back(number);
  }
  return numbers;
}

std::string format_ranges(std::span<const int> ascending) {
  Words ranges;
  for (std::size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) ++last;
    ranges.push_back(first == last ? text("{}", ascending[first])
                                   : text("{}-{}", ascending[first], ascending[last]));
  }
  return join(ranges, ",");
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string join(std::span<const std::string> words, std::string_view separator) {
  std::string whole;
  for (const std::string& word : words) whole.append(&word == words.data() ? "" : separator).append(word);
  return whole;
}

}  // namespace shoal::launcher
