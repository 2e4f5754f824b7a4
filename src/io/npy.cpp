#include "io/npy.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>

#include "io/atomic_file.hpp"
#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// A header needs about a hundred bytes, and a little more for each field of a record.
constexpr std::size_t longest_header = std::size_t{1} << 20;

std::string_view as_text(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::size_t data_bytes_of(const npy_header& header, const std::string& file) {
  if (std::ranges::find(header.shape, 0) != header.shape.end()) return 0;
  auto bytes = static_cast<index_t>(header.item_bytes);
  for (const index_t size : header.shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) {
      reject(file, " claims the shape ", format_shape(header.shape),
             ", which is more than any file holds.");
    }
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

npy_reader::npy_reader(const std::filesystem::path& path, bool takes_records)
    : name_(path.string()), file_(path, std::ios::binary) {
  if (!file_) reject("cannot open ", name_, ": ", std::strerror(errno), ".");
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown))
    reject(name_, " is a directory, not a .npy file.");

  std::string start(magic.size(), '\0');
  start.resize(static_cast<std::size_t>(file_.read(start.data(), std::ssize(start)).gcount()));
  if (start.empty()) reject(name_, " is empty.");
  if (start.starts_with("PK"))
    reject(name_, " is a zip archive, such as .npz. Save one array with numpy.save.");
  if (start.starts_with('\x80'))
    reject(name_, " is a pickle, not a .npy file. Save the array with numpy.save.");
  if (!magic.starts_with(start))
    reject(name_, " is not a .npy file: it does not begin with NumPy's magic bytes.");

  const std::vector<std::byte> version = read_bytes(2, "header");
  const int major = std::to_integer<int>(version[0]);
  if (major < 1 || major > 3 || version[1] != std::byte{0}) {
    reject(name_, " has .npy version ", major, ".", std::to_integer<int>(version[1]),
           ", but only 1.0, 2.0 and 3.0 are known.");
  }
  const std::vector<std::byte> digits = read_bytes(major == 1 ? 2 : 4, "header");
  std::size_t length = 0;
  for (std::size_t i = 0; i < digits.size(); ++i)
    length |= std::to_integer<std::size_t>(digits[i]) << (8 * i);
  if (length > longest_header)
    reject(name_, " claims a header of ", length, " bytes, which no array of numbers has.");
  header_ = parse_npy_header(as_text(read_bytes(length, "header")), name_, takes_records);
  data_bytes_ = data_bytes_of(header_, name_);

  // A pipe has no size; read_bytes then finds out as it goes.
  const std::uintmax_t size = std::filesystem::file_size(path, unknown);
  size_checked_ = !unknown;
  const std::size_t consumed = magic.size() + version.size() + digits.size() + length;
  if (size_checked_ && size - consumed < data_bytes_)
    truncated("data", data_bytes_, size - consumed);
}

std::vector<std::byte> npy_reader::read_data() {
  std::vector<std::byte> data = read_bytes(data_bytes_, "data");
  if (header_.swapped) {
    const auto size = static_cast<std::ptrdiff_t>(size_of(header_.type));
    for (auto element = data.begin(); element != data.end(); element += size)
      std::reverse(element, element + size);
  }
  return data;
}

std::vector<std::byte> npy_reader::read_bytes(std::size_t count, const char* part) {
  std::vector<std::byte> bytes;
  while (bytes.size() < count) {
    // Memory follows what has really arrived, not what the header claims.
    const std::size_t held = bytes.size();
    bytes.resize(size_checked_ ? count : std::min(count, 2 * held + longest_header));
    file_.read(reinterpret_cast<char*>(bytes.data() + held),
               static_cast<std::streamsize>(bytes.size() - held));
    if (!file_) truncated(part, count, held + static_cast<std::size_t>(file_.gcount()));
  }
  return bytes;
}

void npy_reader::truncated(const char* part, std::size_t needed, std::size_t found) const {
  const std::string claim =
      data_bytes_ == 0
          ? ""
          : message(" for ", header_.fields.empty() ? name_of(header_.type) : "records",
                    " of shape ", format_shape(header_.shape));
  reject(name_, " is truncated: its ", part, " needs ", needed, " bytes", claim,
         ", but the file holds only ", found, ".");
}

std::string npy_head(matrix_type type, const std::vector<index_t>& shape) {
  // The data starts on 64 bytes, after the magic, the version, the length and a padded line.
  constexpr std::size_t preamble = magic.size() + 4;
  std::string text = format_npy_header(type, shape);
  text.resize(round_up(preamble + text.size() + 1, 64) - preamble - 1, ' ');
  text += '\n';
  return message(magic, '\1', '\0', static_cast<char>(text.size() % 256),
                 static_cast<char>(text.size() / 256), text);
}

void write_npy(const std::filesystem::path& path, matrix_type type,
               const std::vector<index_t>& shape, std::span<const std::byte> data) {
  const std::string head = npy_head(type, shape);
  replace_file(path, {std::as_bytes(std::span(head)), data});
}

}  // namespace detail
TENON_END_NAMESPACE
