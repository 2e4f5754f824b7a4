// Writing a file so that nobody ever sees half of it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>

namespace tenon::detail {

/// Throws invalid_argument if replace_file is sure to fail, so that no work is wasted first.
void check_writable(const std::filesystem::path& path);

/// Writes `parts` beside the file and renames them over it, keeping its permissions and any
/// symbolic link to it. A device or pipe is written directly.
void replace_file(const std::filesystem::path& path,
                  std::initializer_list<std::span<const std::byte>> parts);

}  // namespace tenon::detail
