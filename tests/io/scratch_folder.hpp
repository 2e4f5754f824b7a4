#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tenon::test {

/// A new folder, which is gone when this is.
class scratch_folder {
 public:
  scratch_folder() : path_(std::filesystem::temp_directory_path() / "tenon-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const {
    std::string file = path_ + '/' + name;
    // Some file systems flush a file that is cut to nothing and written again, which is slow.
    std::filesystem::remove(file);
    if (!(std::ofstream(file, std::ios::binary) << bytes << std::flush))
      throw std::runtime_error("cannot write " + file);
    return file;
  }

 private:
  std::string path_;
};

}  // namespace tenon::test
