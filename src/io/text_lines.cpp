#include "io/text_lines.hpp"

#include <algorithm>
#include <charconv>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t'; }

}  // namespace

text_lines::text_lines(std::string_view text, const std::string& file) : rest_(text), file_(file) {
  if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
}

std::optional<std::string_view> text_lines::next() {
  while (!rest_.empty()) {
    const std::string_view line(
        rest_.begin(), std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; }));
    rest_.remove_prefix(line.size());
    was_ended_ = !rest_.empty();
    // Where lines end in CR alone, an LF after one may be the first byte of binary data.
    const bool is_crlf = rest_.starts_with("\r\n") && !ends_in_cr_;
    if (number_ == 0) ends_in_cr_ = rest_.starts_with('\r') && !is_crlf;
    if (was_ended_) rest_.remove_prefix(is_crlf ? 2 : 1);
    ++number_;
    if (!std::ranges::all_of(line, is_blank)) return line;
  }
  return std::nullopt;
}

bool text_lines::next_words(std::vector<std::string_view>& words) {
  words.clear();
  const std::string_view line = next().value_or("");
  for (const auto* at = line.begin();
       (at = std::find_if_not(at, line.end(), is_blank)) != line.end();)
    at += words.emplace_back(at, std::find_if(at, line.end(), is_blank)).size();
  return !words.empty();
}

std::uint64_t text_lines::count(std::string_view word, const char* what) const {
  const auto value = parse_number<std::uint64_t>(word);
  if (!value) refuse(what, " is ", in_quotes(word), ", which is an impossible count.");
  return *value;
}

template <class T>
std::optional<T> parse_number(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  T value{};
  const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (end != word.data() + word.size()) return std::nullopt;
  return fault == std::errc{} ? std::optional(value) : std::nullopt;
}

template std::optional<double> parse_number(std::string_view);
template std::optional<std::uint64_t> parse_number(std::string_view);

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](char c) { return c != '\t' && (c < ' ' || c > '~'); }, '?');
  return '"' + shown + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace detail
TENON_END_NAMESPACE
