// Reading text by lines and words, with errors that say where.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

class text_lines {
 public:
  /// Skips a UTF-8 byte order mark.
  text_lines(std::string_view text, const std::string& file);

  /// The next line that is not blank, without its end, which is LF, CRLF or CR.
  std::optional<std::string_view> next();
  /// Splits that line at blanks and tabs. False at the end of the text.
  bool next_words(std::vector<std::string_view>& words);
  std::string_view rest() const { return rest_; }
  /// Whether the last line had an end.
  bool was_ended() const { return was_ended_; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    reject(file_, ", line ", number_, ": ", parts...);
  }

  /// A whole number that is not negative, or an error about `what`.
  std::uint64_t count(std::string_view word, const char* what) const;

 private:
  std::string_view rest_;
  const std::string& file_;
  std::size_t number_ = 0;
  bool was_ended_ = true;
  bool ends_in_cr_ = false;
};

/// The whole word, in any locale. It may have a plus sign, and be "nan" or "inf".
template <class T>
std::optional<T> parse_number(std::string_view word);

/// In quotes, cut short, and in printable ASCII, which a terminal and Python both accept.
std::string in_quotes(std::string_view text);

inline std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t") {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(unwanted)));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace detail
TENON_END_NAMESPACE
