// Convolution on the occupied cells of a grid. Features have a row for each site, with adjacent
// columns. They and the weights are all f64, f32, bf16 or f16; sums are kept in f32 or f64.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "tenon/backend/queue.hpp"
#include "tenon/core/activation.hpp"
#include "tenon/core/weights_view.hpp"

TENON_BEGIN_NAMESPACE

namespace detail {
class map_state;
}

/// Along each axis, input i reaches output o by tap t if:
enum class conv_form : int {
  submanifold,  ///< i = o + (t - kernel / 2)·dilation. The outputs are the inputs, in order.
  regular,      ///< i = o·stride - padding + t·dilation.
  transposed,   ///< o = i·stride - padding + t·dilation.
};

struct conv_geometry {
  using sizes = std::array<index_t, 3>;

  sizes kernel = {3, 3, 3};
  conv_form form = conv_form::submanifold;
  /// The submanifold form takes neither.
  sizes stride = {1, 1, 1};
  sizes padding = {0, 0, 0};
  sizes dilation = {1, 1, 1};
  /// The input's, which must hold every input. The outputs are then those of a dense convolution.
  /// With zeros there is no grid, and every site that is reached is an output.
  sizes grid = {0, 0, 0};
};

struct output_crop {
  index_t batches;
  conv_geometry::sizes grid;
};

struct map_options {
  /// Rows may share a site, and all add to whatever it reaches. In the submanifold form each keeps
  /// its own output, whose centre tap reads that row alone. For a CPU or CUDA.
  bool allows_duplicates = false;
  /// spconv's rule for the other two forms: inputs may lie anywhere, and outputs outside these
  /// bounds are dropped.
  std::optional<output_crop> crop = std::nullopt;
};

/// Which input each tap of each output reads. Copies share its memory, and any layers with one
/// geometry and one set of sites may share it. Taps are numbered with the last axis fastest.
class TENON_API neighbour_map {
 public:
  /// `coords` is N×3, or N×4 with a batch number first, in any order. The queue's stream must
  /// outlive the map, which any stream may use.
  ///
  /// It waits for the device once. A submanifold map with nothing to check, since it has no grid
  /// and allows duplicates, does not wait.
  neighbour_map(const queue& q, const matrix_view<const std::int32_t>& coords,
                const conv_geometry& geometry = {}, const map_options& options = {});
  // Copied, never moved, so that none is ever empty.
  neighbour_map(const neighbour_map&) = default;
  neighbour_map& operator=(const neighbour_map&) = default;

  index_t inputs() const;
  index_t outputs() const;
  index_t taps() const;
  index_t pairs() const;
  /// In the device's memory, with the columns of `coords`. New sites are in the order in which the
  /// inputs first reach them.
  matrix_view<const std::int32_t> output_coords() const;
  /// Zeros if there is none.
  conv_geometry::sizes output_grid() const;

  /// A map from this one's outputs. Where those are known to be distinct, it skips that check.
  neighbour_map next(const queue& q, const conv_geometry& geometry,
                     const map_options& options = {}) const;

  /// The same pairs and taps, from the outputs to the inputs: an inverse convolution's map.
  neighbour_map inverted() const;

  /// For the library's own use.
  detail::map_state& state() const { return *state_; }
  bool is_inverted() const { return is_inverted_; }

 private:
  explicit neighbour_map(std::shared_ptr<detail::map_state> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::map_state> state_;
  bool is_inverted_ = false;
};

/// Fills outputs×taps entries with the row that each tap reads, or -1. Of duplicates it names the
/// first. For a CPU or CUDA.
TENON_API void neighbour_table(const queue& q, const neighbour_map& map, std::int32_t* table);

struct conv_options {
  /// 1×outputs, of the features' type.
  std::optional<any_const_view> bias = std::nullopt;
  tenon::activation activation = tenon::activation::none;
};

/// out[o] = activation(bias + the sum of features[i]·weights[t] over the map's pairs).
TENON_API void sparse_conv(const queue& q, const neighbour_map& map, const any_const_view& features,
                           const any_const_weights& weights, const any_view& out,
                           const conv_options& options = {});

// In these, `gradient` is that of `out` before any activation.

inline void sparse_conv_feature_gradient(const queue& q, const neighbour_map& map,
                                         const any_const_view& gradient,
                                         const any_const_weights& weights, const any_view& result) {
  sparse_conv(q, map.inverted(), gradient, weights.transposed(), result);
}

TENON_API void sparse_conv_weight_gradient(const queue& q, const neighbour_map& map,
                                           const any_const_view& features,
                                           const any_const_view& gradient,
                                           const any_weights& result);

/// For any of the convolutions. `result` is 1×outputs.
TENON_API void conv_bias_gradient(const queue& q, const any_const_view& gradient,
                                  const any_view& result);

/// out[o] is the largest of its inputs, or 0 if it has none. For a CPU or CUDA.
TENON_API void sparse_max_pool(const queue& q, const neighbour_map& map,
                               const any_const_view& features, const any_view& out);

/// Every input that equals a maximum gets the whole of its gradient.
TENON_API void sparse_max_pool_gradient(const queue& q, const neighbour_map& map,
                                        const any_const_view& features, const any_const_view& out,
                                        const any_const_view& gradient, const any_view& result);

TENON_END_NAMESPACE
