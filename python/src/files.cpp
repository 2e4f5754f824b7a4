// The call behind tenon/_files.py.
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <iterator>

#include "conv_arguments.hpp"

namespace tenon::python {
namespace {

std::string to_text(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

/// Empties the field, so that a large file is not held twice.
nb::tuple take(cloud_field& field) {
  const cloud_field own = std::move(field);
  nb::list text;
  for (const std::string& cell : own.text) text.append(to_bytes(cell));
  return nb::make_tuple(to_bytes(own.name), name_of(own.type), own.width,
                        nb::bytearray(own.bytes.data(), own.bytes.size()), own.row_splits, text);
}

/// The members of each cloud_field, after those of one for the points.
nb::list read_file(const nb::bytes& path, const std::vector<nb::bytes>& columns) {
  const std::string name = to_text(path);
  std::vector<std::string> names;
  std::ranges::transform(columns, std::back_inserter(names), to_text);
  point_cloud cloud = [&] {
    const nb::gil_scoped_release unlocked;
    return read_cloud(name, names);
  }();
  cloud_field points{"", cloud.type, 3, std::move(cloud.bytes)};
  nb::list all;
  all.append(take(points));
  for (cloud_field& field : cloud.fields) all.append(take(field));
  return all;
}

}  // namespace

void bind_files(nb::module_& module) { module.def("read_cloud", read_file); }

}  // namespace tenon::python
