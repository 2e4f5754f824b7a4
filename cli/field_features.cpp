#include "field_features.hpp"

#include <algorithm>

#include "io/text_lines.hpp"
#include "resident.hpp"

namespace tenon::cli {
namespace {

using detail::in_quotes;
using detail::lower_case;
using measure::host_matrix;

any_const_view field_named(const point_cloud& cloud, const std::string& name,
                           const std::string& file) {
  auto found = std::ranges::find(cloud.fields, name, &cloud_field::name);
  if (found == cloud.fields.end())
    found = std::ranges::find(cloud.fields, lower_case(name),
                              [](const cloud_field& field) { return lower_case(field.name); });
  if (found != cloud.fields.end()) {
    if (found->width == 0)
      detail::reject("--fields has ", in_quotes(name), ", but in ", file,
                     " that is text, or lists of unlike lengths.");
    return {found->bytes.data(), found->type, cloud.size(), found->width, found->width, 1};
  }
  const std::size_t axis = std::string_view("xyz").find(lower_case(name));
  if (name.size() == 1 && axis < 3) {
    const std::size_t offset = cloud.size() == 0 ? 0 : axis * size_of(cloud.type);
    return {cloud.bytes.data() + offset, cloud.type, cloud.size(), 1, 3, 1};
  }
  std::string known = "x, y, z";
  for (const cloud_field& field : cloud.fields) known += ", " + in_quotes(field.name);
  detail::reject("--fields has ", in_quotes(name), ", but ", file, " has only ", known, ".");
}

}  // namespace

host_matrix select_fields(const point_cloud& cloud, const std::vector<std::string>& names,
                          const std::string& file) {
  std::vector<any_const_view> fields;
  index_t channels = 0;
  for (const std::string& name : names)
    channels += fields.emplace_back(field_named(cloud, name, file)).cols;
  host_matrix all = host_matrix::zeros(matrix_type::fp64, cloud.size(), channels);
  const matrix_view<double> to = all.view_of(all.bytes.data()).as<double>();
  index_t first = 0;
  for (const any_const_view& field : fields) {
    measure::visit_type(field.type, [&]<class T>(T) {
      for (index_t row = 0; row < field.rows; ++row) {
        for (index_t col = 0; col < field.cols; ++col)
          to(row, first + col) = convert<double>(field.as<const T>()(row, col));
      }
    });
    first += field.cols;
  }
  return all;
}

host_matrix mean_by_voxel(const queue& q, const voxel_grid& grid, host_matrix& values) {
  host_matrix means = host_matrix::zeros(values.type, grid.coords().rows, values.cols);
  const resident in(q, values), out(q, means);
  voxel_means(q, grid.cell_of_point.data(), in.view(), out.view());
  out.bring_back();
  return means;
}

}  // namespace tenon::cli
