#include "explain/terminal.hpp"

#include <clocale>
#include <cwchar>

#include "base/error.hpp"

namespace shoal::explain {

std::string printable(std::string_view raw, std::string_view kept) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::string shown;
  while (!raw.empty()) {
    wchar_t letter = 0;
    std::mbstate_t state{};
    const auto length = static_cast<long>(std::mbrtowc(&letter, raw.data(), raw.size(), &state));
    // The marks that reverse the direction of a line are among those without a width.
    const bool plain = length > 0 && (wcwidth(letter) > 0 || kept.find(raw[0]) != std::string_view::npos);
    shown += plain ? std::string(raw.substr(0, length)) : text("\\x{:02x}", raw[0] & 0xff);
    raw.remove_prefix(plain ? length : 1);
  }
  uselocale(before);
  return shown;
}

}  // namespace shoal::explain
