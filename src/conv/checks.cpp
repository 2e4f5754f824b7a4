#include "conv/checks.hpp"

#include <algorithm>
#include <string>

#include "gemm/call.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

void conv_call::choose_type(const char* role, matrix_type type,
                            std::initializer_list<matrix_type> allowed) {
  type_role_ = role;
  type_ = type;
  if (std::ranges::find(allowed, type) != allowed.end()) return;
  std::string names;
  for (const matrix_type one : allowed) names += message(names.empty() ? "" : ", ", name_of(one));
  refuse(role, " is ", name_of(type), ", but must be one of ", names, ".");
}

void conv_call::check_form(const char* role, const any_const_view& view, index_t rows,
                           index_t cols) const {
  if (view.type != type_)
    refuse(role, " is ", name_of(view.type), ", but ", type_role_, " is ", name_of(type_), ".");
  if (rows == any) rows = view.rows;
  if (cols == any) cols = view.cols;
  if (view.rows != rows || view.cols != cols)
    refuse(role, " is ", view.rows, " x ", view.cols, ", but must be ", rows, " x ", cols, ".");
}

void conv_call::check_adjacent(const char* role, const any_const_view& view) const {
  if (view.rows == 0 || view.cols == 0) return;
  if (view.cols > 1 && view.col_stride != 1)
    refuse(role, " has a column stride of ", view.col_stride,
           ", but its columns must be adjacent.");
  if (view.rows > 1 && max(view.row_stride, -view.row_stride) > highest_value<int>)
    refuse(role, " has a row stride of ", view.row_stride, ", which does not fit 32 bits.");
}

std::optional<footprint> conv_call::locate(const char* role, const any_const_weights& array) const {
  const any_const_view& view = array.first;
  if (max(view.rows, view.cols) >= highest_value<std::int32_t>)
    refuse(role, " is ", view.rows, " x ", view.cols,
           ", but its sizes must be less than 2^31 - 1.");
  check_input_memory(name_, queue_, role, view);
  if (view.rows == 0 || view.cols == 0) return std::nullopt;
  if (max(array.tap_stride, -array.tap_stride) > index_t{1} << 40)
    refuse(role, " has a tap stride of ", array.tap_stride, ", which reaches beyond any memory.");
  const auto size = static_cast<index_t>(size_of(view.type));
  const auto along = [&](index_t extent, index_t stride) {
    return strided_axis{extent, extent == 1 ? 0 : stride * size};
  };
  return footprint{reinterpret_cast<std::intptr_t>(view.data),
                   size,
                   {along(view.rows, view.row_stride), along(view.cols, view.col_stride),
                    along(array.taps, array.tap_stride)}};
}

void conv_call::note_input(const char* role, const any_const_weights& array) {
  if (const auto memory = locate(role, array)) inputs_.emplace_back(role, *memory);
}

void conv_call::input(const char* role, const any_const_weights& weights, index_t taps,
                      index_t rows, index_t cols) {
  if (weights.taps != taps) refuse(role, " has ", weights.taps, " taps, but must have ", taps, ".");
  check_form(role, weights.first, rows, cols);
  note_input(role, weights);
}

void conv_call::input(const char* role, const any_const_view& view, index_t rows, index_t cols) {
  input(role, any_const_weights{view, 1, 0}, 1, rows, cols);
}

any_const_view conv_call::input(const char* role, const std::optional<any_const_view>& view,
                                index_t rows, index_t cols) {
  if (view) input(role, *view, rows, cols);
  return view.value_or(any_const_view{});
}

void conv_call::features(const char* role, const any_const_view& view, index_t rows, index_t cols) {
  input(role, view, rows, cols);
  check_adjacent(role, view);
}

any_const_view conv_call::bias_of(const conv_options& options, index_t cols) {
  if (options.activation < activation::none || options.activation > activation::silu)
    refuse("the activation's number is ", static_cast<int>(options.activation),
           ", which names none.");
  if (options.bias) features("the bias", *options.bias, 1, cols);
  return options.bias.value_or(any_const_view{});
}

void conv_call::result(const char* role, const any_weights& weights, index_t taps, index_t rows,
                       index_t cols) {
  if (weights.taps != taps) refuse(role, " has ", weights.taps, " taps, but must have ", taps, ".");
  check_form(role, weights.first, rows, cols);
  const auto memory = locate(role, weights);
  if (!memory) return;
  if (overlaps_itself(*memory)) refuse("some elements of ", role, " share memory.");
  for (const auto& [other, theirs] : inputs_) {
    if (overlap(*memory, theirs))
      refuse(role, " overlaps ", other, ", but must have memory of its own.");
  }
}

void conv_call::result(const char* role, const any_view& view, index_t rows, index_t cols) {
  result(role, any_weights{view, 1, 0}, 1, rows, cols);
  check_adjacent(role, view);
}

void conv_call::needs_cpu_or_cuda() const {
  if (runs_steps(queue_)) return;
  throw error(error_kind::unavailable, message(name_, ": it has no code for ", queue_.info().id,
                                               ". Call it on a CPU queue."));
}

}  // namespace detail
TENON_END_NAMESPACE
