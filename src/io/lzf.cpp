#include "io/lzf.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

// A token's top three bits are 0 for up to 32 bytes as they are. Otherwise they are the length,
// less two, of a repeat of earlier output, and 7 adds a further byte to it. The other five bits and
// the next byte are the repeat's distance, less one.
std::optional<std::string> unpack_lzf(std::string_view packed, std::size_t size) {
  // Three bytes give at most 264.
  if (size > packed.size() * 88) return std::nullopt;
  std::string result(size, '\0');
  std::size_t read = 0, written = 0;
  const auto next = [&]() -> std::size_t { return static_cast<unsigned char>(packed[read++]); };
  while (read < packed.size()) {
    const std::size_t token = next(), kind = token >> 5;
    if (packed.size() - read < (kind == 0 ? token + 1 : kind == 7 ? 2 : 1)) return std::nullopt;
    const std::size_t length = kind == 0 ? token + 1 : 2 + kind + (kind == 7 ? next() : 0);
    const std::size_t distance = kind == 0 ? 0 : ((token & 31) << 8) + next() + 1;
    if (length > size - written || distance > written) return std::nullopt;
    for (const std::size_t end = written + length; written < end; ++written)
      result[written] = kind == 0 ? packed[read++] : result[written - distance];
  }
  if (written != size) return std::nullopt;
  return result;
}

}  // namespace detail
TENON_END_NAMESPACE
