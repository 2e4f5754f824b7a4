// Writing files so that nobody ever sees half of one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Throws invalid_argument if replace_files is sure to fail, so that no work is wasted first.
void check_writable(const std::filesystem::path& path);

/// Whether writing to one path would change what the other names, which need not exist yet. Never
/// for a device such as /dev/null.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

struct file_contents {
  std::filesystem::path path;
  std::vector<std::span<const std::byte>> parts;
};

/// Writes each file beside its place, and only then renames them all, keeping their permissions and
/// any symbolic links to them. A device or pipe is written directly.
void replace_files(const std::vector<file_contents>& files);

inline void replace_file(const std::filesystem::path& path,
                         const std::vector<std::span<const std::byte>>& parts) {
  replace_files({{path, parts}});
}

}  // namespace detail
TENON_END_NAMESPACE
