// Options of the forms --name and --name=value.
#pragma once

#include <cstddef>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>

namespace cutlass {

class CommandLine {
 public:
  /// Where a name is repeated, its last value holds.
  CommandLine(int argc, const char* const* argv) {
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      if (word.compare(0, 2, "--") != 0) continue;
      const std::size_t equals = word.find('=');
      options_[word.substr(2, equals - 2)] =
          equals == std::string::npos ? "" : word.substr(equals + 1);
    }
  }

  bool check_cmd_line_flag(const char* name) const { return options_.count(name) != 0; }

  /// Leaves `value` as it is if the option is absent.
  template <class T>
  void get_cmd_line_argument(const char* name, T& value) const {
    const auto found = options_.find(name);
    if (found != options_.end() && !read(found->second, value)) {
      throw std::invalid_argument("cutlass::CommandLine: cannot read \"" + found->second +
                                  "\" as the value of --" + name + ".");
    }
  }

  template <class T>
  void get_cmd_line_argument(const char* name, T& value, const T& otherwise) const {
    value = otherwise;
    get_cmd_line_argument(name, value);
  }

 private:
  template <class T>
  static bool read(const std::string& text, T& value) {
    std::istringstream stream(text);
    return static_cast<bool>(stream >> value);
  }
  static bool read(const std::string& text, std::string& value) {
    value = text;
    return true;
  }
  static bool read(const std::string& text, bool& value) {
    value = text != "0" && text != "false";
    return true;
  }

  std::map<std::string, std::string> options_;
};

}  // namespace cutlass
