// CUDA's kernels for batches of direct products.
#include "targets/entries.hpp"
#include "tenon/backend/for_each_index.hpp"
#include "tenon/backend/gpu/launch.hpp"
#include "tenon/core/divider.hpp"
#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/matrix/load_store.hpp"
#include "tenon/matrix/mad.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A work-item sums one element.
template <class T>
struct by_elements {
  direct_product p;
  divider cols, rows;

  TENON_INLINE void operator()(index_t number) const {
    auto problem = static_cast<int>(number);
    const int col = cols.divmod(problem), row = rows.divmod(problem);
    const T* a = static_cast<const T*>(p.a.data) + problem * p.a_stride + row * p.a.row_stride;
    const T* b = static_cast<const T*>(p.b.data) + problem * p.b_stride + col * p.b.col_stride;
    using Sum = sum_type<T>;
    Sum sum = 0;
    for (int k = 0; k < static_cast<int>(p.a.cols); ++k, a += p.a.col_stride, b += p.b.row_stride)
      sum = multiply_add(convert<Sum>(*a), convert<Sum>(*b), sum);
    static_cast<T*>(p.d.data)[problem * p.d_stride + row * p.d.row_stride + col * p.d.col_stride] =
        convert<T>(sum);
  }
};

/// A work-item sums 4×4 floats, from as many of A and of B at a time. All lie in aligned fours.
struct by_squares {
  using four = aligned_array<float, 4>;
  struct square {
    four rows[4];
  };

  direct_product p;
  divider across, down;

  TENON_INLINE void operator()(index_t number) const {
    auto problem = static_cast<int>(number);
    const int col = 4 * across.divmod(problem), row = 4 * down.divmod(problem);
    square sums{};
    for (int k = 0; k < static_cast<int>(p.a.cols); k += 4) {
      const square a = read(p.a, problem * p.a_stride, row, k);
      const square b = read(p.b, problem * p.b_stride, k, col);
      TENON_UNROLL
      for (int i = 0; i < 64; ++i)
        sums.rows[i / 4 % 4].values[i % 4] +=
            a.rows[i / 4 % 4].values[i / 16] * b.rows[i / 16].values[i % 4];
    }
    float* const d = static_cast<float*>(p.d.data) + problem * p.d_stride + col;
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) write_aligned(d + (row + i) * p.d.row_stride, sums.rows[i]);
  }

  TENON_INLINE static square read(const any_const_view& from, index_t offset, int row, int col) {
    const float* const first = &from.as<const float>()(row, col) + offset;
    const bool by_rows = from.col_stride == 1;
    square lines, found;
    TENON_UNROLL
    for (int i = 0; i < 4; ++i)
      lines.rows[i] = read_aligned<four>(first + i * (by_rows ? from.row_stride : from.col_stride));
    TENON_UNROLL
    for (int i = 0; i < 16; ++i)
      found.rows[i / 4].values[i % 4] =
          by_rows ? lines.rows[i / 4].values[i % 4] : lines.rows[i % 4].values[i / 4];
    return found;
  }
};

bool lies_in_fours(const any_const_view& view, index_t batch_stride) {
  const index_t between_lines = view.col_stride == 1 ? view.row_stride : view.col_stride;
  return view.type == matrix_type::fp32 && is_aligned(view.data, 16) &&
         (view.col_stride == 1 || view.row_stride == 1) &&
         (view.rows | view.cols | between_lines | batch_stride) % 4 == 0;
}

constexpr int tile_side = 32, sub_groups = 4;

/// A sub-group sums a whole problem on the matrix units.
template <class T, layout OfA, layout OfB>
struct by_sub_groups {
  direct_product p;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    auto sg = group.get_sub_group();
    using Group = decltype(sg);
    const auto problem =
        static_cast<index_t>(group.get_group_id(0) * sub_groups + sg.get_group_id());
    if (problem >= p.count) return;
    joint_matrix<Group, T, use::a, tile_side, 16, OfA> a;
    joint_matrix<Group, T, use::b, 16, tile_side, OfB> b;
    joint_matrix<Group, float, use::accumulator, tile_side, tile_side> sums;
    joint_matrix_fill(sg, sums, 0.0F);
    for (int k = 0; k < p.a.cols; k += 16) {
      load<OfA>(sg, a, p.a, problem * p.a_stride, 0, k);
      load<OfB>(sg, b, p.b, problem * p.b_stride, k, 0);
      joint_matrix_mad(sg, sums, a, b, sums);
    }
    joint_matrix<Group, T, use::accumulator, tile_side, tile_side> results;
    joint_matrix_copy(sg, sums, results);
    joint_matrix_store_checked(sg, results, static_cast<T*>(p.d.data) + problem * p.d_stride,
                               p.d.row_stride, layout::row_major, p.d.rows, p.d.cols, 0, 0);
  }

  template <layout Layout, class Group, class Tile>
  TENON_INLINE static void load(Group sg, Tile& to, const any_const_view& from, index_t offset,
                                int row, int col) {
    const T* const first = static_cast<const T*>(from.data) + offset;
    if constexpr (Layout == layout::row_major) {
      joint_matrix_load_checked(sg, to, first, from.row_stride, from.rows, from.cols, row, col);
    } else {
      joint_matrix_load_checked(sg, to, first, from.col_stride, from.cols, from.rows, col, row);
    }
  }
};

bool has_rows(const any_const_view& view) {
  return view.col_stride == 1 && view.row_stride >= view.cols;
}
bool has_lines(const any_const_view& view) { return has_rows(view) || has_rows(view.transposed()); }

template <class F>
void with_layout(const any_const_view& view, F f) {
  has_rows(view) ? f(std::integral_constant<layout, layout::row_major>{})
                 : f(std::integral_constant<layout, layout::col_major>{});
}

template <class T>
void launch_sub_groups(const queue& q, const direct_product& p) {
  with_layout(p.a, [&](auto of_a) {
    with_layout(p.b, [&](auto of_b) {
      const by_sub_groups<T, decltype(of_a)::value, decltype(of_b)::value> kernel{p};
      gpu_launcher::launch(q, grid{ceil_div(p.count, sub_groups)}, kernel, {sub_groups, 0});
    });
  });
}

}  // namespace

bool run_directly_on_cuda(const queue& q, const direct_product& p) {
  const index_t m = p.d.rows, n = p.d.cols;
  // A few problems finish sooner with a multiprocessor each.
  if (p.count < q.info().compute_units || p.count * m * n > highest_value<int>) return false;
  if (size_of(p.d.type) == 2 && p.terms() > 512 && max(m, n) <= tile_side && has_lines(p.a) &&
      has_lines(p.b) && has_rows(p.d)) {
    p.d.type == matrix_type::bf16 ? launch_sub_groups<bfloat16>(q, p)
                                  : launch_sub_groups<half>(q, p);
    return true;
  }
  if (p.terms() > 512 && max(m, n) <= tile_side && p.d.col_stride == 1 &&
      lies_in_fours(p.a, p.a_stride) && lies_in_fours(p.b, p.b_stride) &&
      lies_in_fours(p.d, p.d_stride)) {
    for_each_index<gpu_launcher>(q, p.count * m * n / 16,
                                 by_squares{p, divider(n / 4), divider(m / 4)});
    return true;
  }
  if (p.terms() > 8192) return false;
  with_kernel_type(p.d.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (is_one_of<T, double, float, bfloat16, half>)
      for_each_index<gpu_launcher>(q, p.count * m * n, by_elements<T>{p, divider(n), divider(m)});
  });
  return true;
}

}  // namespace detail
TENON_END_NAMESPACE
