#include "conv_arguments.hpp"

#include <sys/mman.h>

namespace tenon::python {
namespace {

constexpr std::size_t any_rank = 64;

/// Nothing, unless one stride steps through all the leading axes.
std::optional<any_weights> as_weights(const array& x) {
  const std::size_t inputs = x.rank() - 2;
  index_t taps = 1;
  index_t stride = 0;
  for (std::size_t axis = inputs; axis-- > 0;) {
    if (taps == 1) stride = x.strides[axis];
    if (x.sizes[axis] > 1 && x.strides[axis] != taps * stride && !x.is_empty()) return std::nullopt;
    taps *= x.sizes[axis];
  }
  return any_weights{{x.data, x.type, x.sizes[inputs], x.sizes[inputs + 1], x.strides[inputs],
                      x.strides[inputs + 1]},
                     taps,
                     stride};
}

}  // namespace

array& conv_arguments::read(nb::handle given, const char* role, std::size_t least_rank,
                            std::size_t most_rank) {
  array& x = arrays_.emplace_back(reader_.read(given, role));
  reader_.check_together(arrays_.front(), x);
  if (x.rank() < least_rank || x.rank() > most_rank) {
    raise_value_error(call(), role, " has shape ", to_string(x.sizes), ", but needs ",
                      most_rank > least_rank ? "at least " : "", least_rank,
                      least_rank == 1 ? " axis." : " axes.");
  }
  reader_.make_plain(x, x.type);
  return x;
}

void conv_arguments::require_type(const array& x, matrix_type type) const {
  if (x.type == type) return;
  raise_type_error(call(), x.role, " is ", python_name(x.type), ", but must be ", python_name(type),
                   ".");
}

void conv_arguments::make_dense(array& x) const {
  array copy = reader_.read(x.library.attr("contiguous")(x.source), x.role);
  bool is_dense = copy.sizes == x.sizes && copy.type == x.type && copy.device == x.device;
  index_t stride = 1;
  for (std::size_t axis = x.rank(); is_dense && axis-- > 0; stride *= x.sizes[axis])
    is_dense = x.sizes[axis] == 1 || copy.strides[axis] == stride;
  if (!is_dense || !copy.is_plain) raise_value_error(call(), x.role, " must be contiguous.");
  x = std::move(copy);
}

any_view conv_arguments::matrix(nb::handle given, const char* role) {
  array& x = read(given, role, 2, 2);
  if (!x.is_empty() && x.sizes[1] > 1 && x.strides[1] != 1) make_dense(x);
  return x.matrix();
}

any_view conv_arguments::column(nb::handle given, const char* role) {
  const array& x = read(given, role, 1, 1);
  return {x.data, x.type, x.sizes[0], 1, x.strides[0], 1};
}

std::optional<any_const_view> conv_arguments::optional_column(nb::handle given, const char* role) {
  if (given.is_none()) return std::nullopt;
  return column(given, role);
}

std::optional<any_const_view> conv_arguments::optional_row(nb::handle given, const char* role) {
  if (given.is_none()) return std::nullopt;
  array& x = read(given, role, 1, 1);
  if (x.sizes[0] > 1 && x.strides[0] != 1) make_dense(x);
  return any_const_view{x.data, x.type, 1, x.sizes[0], x.sizes[0], 1};
}

any_const_weights conv_arguments::weights(nb::handle given, const char* role) {
  array& x = read(given, role, 3, any_rank);
  if (!as_weights(x)) make_dense(x);
  return as_weights(x).value_or(any_weights{});
}

any_weights conv_arguments::weights_to_fill(nb::handle given) {
  const array& x = read(given, "the result", 2, any_rank);
  const std::optional<any_weights> view = as_weights(x);
  if (!view || !x.is_writable || !x.source.is(given))
    raise_value_error(call(), "the result must be writable, with evenly spaced taps.");
  return *view;
}

matrix_view<const std::int32_t> conv_arguments::coords(nb::handle given) {
  const array& x = read(given, "coords", 2, 2);
  require_type(x, matrix_type::sint32);
  return x.matrix().as<const std::int32_t>();
}

neighbour_list conv_arguments::list(nb::handle index, nb::handle row_splits) {
  const auto [points, pairs] = integers<std::int32_t>(index, "neighbors_index");
  const auto [splits, count] = integers<std::int64_t>(row_splits, "neighbors_row_splits");
  if (count == 0) raise_value_error(call(), "the row splits are empty, but must start with 0.");
  return {points, pairs, splits, count - 1};
}

array conv_arguments::make(const shape& sizes, matrix_type type) const {
  array made = reader_.empty_like(arrays_.front(), sizes, type);
  // As NumPy does for its own. Touching small pages first takes a fifth of a narrow layer's time.
  constexpr std::uintptr_t huge_page = 2 << 20;
  const auto start = reinterpret_cast<std::uintptr_t>(made.data);
  const std::uintptr_t skipped = -start % huge_page, bytes = bytes_in(sizes, type);
  if (made.device == on_cpu && bytes >= skipped + huge_page)
    madvise(static_cast<std::byte*>(made.data) + skipped, (bytes - skipped) / huge_page * huge_page,
            MADV_HUGEPAGE);
  return made;
}

nb::object conv_arguments::copy_of(const void* data, const shape& sizes, matrix_type type) const {
  const array made = make(sizes, type);
  if (const std::size_t bytes = bytes_in(sizes, type); bytes != 0) {
    run([&](const queue& q) {
      q.copy(static_cast<std::byte*>(made.data), static_cast<const std::byte*>(data), bytes);
    });
  }
  return finish(made);
}

}  // namespace tenon::python
