#include "doctor/findings.hpp"

#include <algorithm>
#include <span>

#include "explain/terminal.hpp"
#include "launcher/words.hpp"

namespace shoal::doctor {

int count_warnings(const std::vector<Findings>& subjects) {
  int count = 0;
  for (const Findings& findings : subjects)
    for (const Finding& finding : findings.all) count += finding.level == Level::warning;
  return count;
}

std::string render(const std::vector<Findings>& subjects, bool colour) {
  using explain::printable;
  enum Style { bold = 1, red = 31, green = 32, yellow = 33 };
  const auto styled = [&](int style, const std::string& words) {
    return colour ? text("\x1b[{}m{}\x1b[0m", style, words) : words;
  };
  std::string lines;
  for (const Findings& findings : subjects) {
    lines += styled(bold, printable(findings.subject)) + '\n';
    std::string_view above;
    for (const auto& [level, topic, words, cure] : findings.all) {
      const std::string label = level == Level::fact   ? ""
                                : level == Level::note ? styled(yellow, "note: ")
                                                       : styled(red, "warning: ");
      lines += text("  {:<11}{}{}\n", topic == above ? "" : topic, label, printable(words));
      if (!cure.empty()) lines += text("{:15}{}\n", "", printable(cure));
      above = topic;
    }
    lines += '\n';
  }
  const int warnings = count_warnings(subjects);
  if (warnings == 0) return lines + styled(green, "No warnings.") + '\n';
  return lines + styled(red, text("{} warning{}.", warnings, warnings == 1 ? "" : "s")) + '\n';
}

std::string list_some(const std::vector<std::string>& items, std::size_t most) {
  if (items.size() <= most) return launcher::join(items, ", ");
  return text("{} and {} more", launcher::join(std::span(items).first(most), ", "), items.size() - most);
}

std::string size_in_words(std::size_t bytes) {
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"bytes", "KiB", "MiB", "GiB"}) {
    if (amount < 1024) return text("{:.{}g} {}", amount, amount < 100 ? 3 : 4, unit);
    amount /= 1024;
  }
  return text("{:.3g} TiB", amount);
}

}  // namespace shoal::doctor
