#include "base/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "base/error.hpp"

namespace shoal::settings {

std::string_view Setting::value() const {
  const char* found = std::getenv(name);
  return found ? found : "";
}

void report_misspelt() {
  for (char** entry = environ; entry && *entry; ++entry) {
    std::string_view name = *entry;
    if (!name.starts_with("SHOAL_")) continue;
    name = name.substr(0, name.find('='));
    const Setting& nearest = *std::min_element(kSettings.begin(), kSettings.end(), [&](auto& a, auto& b) {
      return edit_distance(name, a.name) < edit_distance(name, b.name);
    });
    if (name == nearest.name) continue;
    std::string shown(name);
    std::replace_if(
        shown.begin(), shown.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    std::fputs(
        text("shoal: {} is not a setting and has no effect. Did you mean {}?\n", shown, nearest.name).c_str(),
        stderr);
  }
}

int edit_distance(std::string_view from, std::string_view to) {
  std::vector<int> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    int diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const int replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace shoal::settings
