// LZF, in which PCD files are compressed. Decoding it here spares wheels a shared library.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Nothing unless the stream is sound, and gives exactly `size` bytes.
std::optional<std::string> unpack_lzf(std::string_view packed, std::size_t size);

}  // namespace detail
TENON_END_NAMESPACE
