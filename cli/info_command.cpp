#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "tenon/backend/combinations.hpp"

namespace tenon::cli {
namespace {

const char* name_of(tile_support support) {
  return support == tile_support::native ? "native" : "emulated";
}

nlohmann::ordered_json to_json(const device_info& device) {
  auto combinations = nlohmann::ordered_json::array();
  for (const combination& entry : matrix_combinations(device)) {
    combinations.push_back({{"atype", name_of(entry.atype)},
                            {"btype", name_of(entry.btype)},
                            {"ctype", name_of(entry.ctype)},
                            {"dtype", name_of(entry.dtype)},
                            {"msize", entry.msize},
                            {"nsize", entry.nsize},
                            {"ksize", entry.ksize},
                            {"max_msize", entry.max_msize},
                            {"max_nsize", entry.max_nsize},
                            {"max_ksize", entry.max_ksize},
                            {"support", name_of(entry.support)}});
  }
  return {{"id", device.id},
          {"name", device.name},
          {"instruction_set", device.instruction_set},
          {"compute_units", device.compute_units},
          {"sub_group_size", device.sub_group_size},
          {"memory_bytes", device.memory_bytes},
          {"local_memory_bytes", device.local_memory_bytes},
          {"combinations", combinations}};
}

void print(const device_info& device) {
  fmt::print("\n{}: {}\n  {}, {} {}{}, sub-groups of {}, {:.1f} GiB\n", device.id, device.name,
             device.instruction_set, device.compute_units,
             device.kind == device_kind::cpu ? "thread" : "multiprocessor",
             device.compute_units == 1 ? "" : "s", device.sub_group_size,
             static_cast<double>(device.memory_bytes) / (1 << 30));
  fmt::print("  {:<6}{:<6}{:<6}{:<6}{:<16}{}\n", "A", "B", "C", "D", "MxNxK", "support");
  for (const combination& entry : matrix_combinations(device)) {
    const std::string shape =
        entry.msize != 0
            ? fmt::format("{}x{}x{}", entry.msize, entry.nsize, entry.ksize)
            : fmt::format("up to {}x{}x{}", entry.max_msize, entry.max_nsize, entry.max_ksize);
    fmt::print("  {:<6}{:<6}{:<6}{:<6}{:<16}{}\n", name_of(entry.atype), name_of(entry.btype),
               name_of(entry.ctype), name_of(entry.dtype), shape, name_of(entry.support));
  }
}

}  // namespace

void run_info(bool json) {
  const std::vector<device_info> found = devices();
  if (json) {
    auto list = nlohmann::ordered_json::array();
    for (const device_info& device : found) list.push_back(to_json(device));
    fmt::print("{}\n",
               nlohmann::ordered_json{{"version", TENON_VERSION}, {"devices", list}}.dump(2));
    return;
  }
  fmt::print("Tenon {}\n", TENON_VERSION);
  for (const device_info& device : found) print(device);
}

}  // namespace tenon::cli
