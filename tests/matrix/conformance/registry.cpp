#include <map>
#include <stdexcept>
#include <string>

#include "matrix/conformance/cases.hpp"
#include "support/device.hpp"

namespace tenon::test {
namespace {

auto& backends() {
  static std::map<std::string, backend_suite (*)()> known;
  return known;
}

}  // namespace

bool register_backend(const char* name, backend_suite (*make)()) {
  return backends().emplace(name, make).second;
}

const backend_suite& chosen_suite() {
  if (!backends().contains(test_backend()))
    throw std::runtime_error("--backend names no back end of this build");
  static const backend_suite suite = backends().at(test_backend())();
  return suite;
}

}  // namespace tenon::test
