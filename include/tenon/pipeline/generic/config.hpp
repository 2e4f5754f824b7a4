// The generic pipeline's tiles, and its layout of local memory.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/block/either.hpp"
#include "tenon/pipeline/common/epilogue_staging.hpp"
#include "tenon/pipeline/generic/column_products.hpp"
#include "tenon/pipeline/generic/stages.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// `down` by `across` sub-groups each hold a subtile.
struct generic_shape {
  int subtile_rows, subtile_cols, down, across, depth;
  int resident_groups;  ///< That should share a multiprocessor.
  int budget;           ///< Bytes of local memory.
  /// Whether slabs are swizzled, and a GEMM has a pipelined_product.
  bool is_pipelined = false;

  constexpr tile_size size() const { return {subtile_rows * down, subtile_cols * across, depth}; }
};

/// The bytes of local memory that a Spec takes with some shape.
template <class Spec>
struct generic_memory {
  using layout = typename Spec::layout;
  static constexpr int element_bytes = sizeof(stored_type<typename Spec::A>);
  static constexpr bool on_outer_products =
      std::is_same_v<typename Spec::A, float> && !layout::is_row_wise;
  static constexpr int spacing = on_outer_products ? 4 : 1;
  /// Instructions take 32 bytes of K at a time.
  static constexpr int depth_step = 32 / element_bytes;
  /// For a store while the ring is in use. A body that allows split K makes none.
  static constexpr int spare_bytes =
      Spec::may_split ? 0 : epilogue_staging<typename Spec::sum>::bytes;

  struct slab_bytes {
    int padding;

    constexpr int operator()(int count, int inner) const {
      const int depth = round_up(inner, depth_step);
      return (count * depth + max(count, depth) / spacing * padding) * element_bytes;
    }
  };

  static constexpr int of_inputs(const generic_shape& shape, bool streamed,
                                 int end = layout::count) {
    return layout::total(slab_bytes{shape.is_pipelined ? 0 : slab_padding(element_bytes)},
                         shape.size(), streamed, end);
  }

  /// How many stages the budget has room for.
  static constexpr int stages(const generic_shape& shape) {
    return (shape.budget - spare_bytes - of_inputs(shape, false)) / of_inputs(shape, true);
  }
};

enum class generic_form : int {
  compact,  ///< Fits 64 KiB of local memory.
  /// Up to 163 KiB. It reads whole cache lines, and fewer of them for each product.
  large_smem,
  /// SYCL's two, which fit 48 KiB: for sub-groups of 32 or 64, and for those of 8 or 16.
  sycl_warps,
  sycl_narrow,
};

/// The largest shape of a form that a body's accumulators and inputs fit.
template <generic_form Form, int RowWiseBudget = 113 << 10>
struct default_tiles {
  /// A SYCL program has both its forms for every device, and each device needs only one.
  template <class Item>
  static constexpr bool serves = Form == generic_form::sycl_warps    ? Item::lanes >= 32
                                 : Form == generic_form::sycl_narrow ? Item::lanes <= 16
                                                                     : true;

  template <class Spec>
  static constexpr generic_shape shape() {
    using memory = generic_memory<Spec>;
    generic_shape chosen =
        Spec::layout::is_row_wise ? for_whole_rows<Spec>() : for_products<Spec>();
    const int least_depth = max(Spec::layout::is_row_wise ? 16 : 1, memory::depth_step);
    while (memory::stages(chosen) < 2 && chosen.depth > least_depth) chosen.depth /= 2;
    while (memory::stages(chosen) < 2 && chosen.subtile_rows > 16) chosen.subtile_rows /= 2;
    while (memory::stages(chosen) < 2 && chosen.down > 1) chosen.down /= 2;
    return chosen;
  }

 private:
  static constexpr bool large = Form == generic_form::large_smem;
  static constexpr bool narrow = Form == generic_form::sycl_narrow;
  static constexpr int budget = (large ? 163 : Form == generic_form::compact ? 64 : 48) << 10;

  /// A subtile is as many sums as a sub-group's registers hold.
  template <class Spec>
  static constexpr generic_shape for_products() {
    using memory = generic_memory<Spec>;
    constexpr int size = memory::element_bytes;
    const int rows = narrow ? 16 : size == 8 || memory::on_outer_products ? 32 : 64;
    generic_shape chosen{rows,
                         64,
                         rows != 64 && (large || size != 8) ? 4 : 2,
                         rows == 64 && large ? 4 : 2,
                         (large ? 128 : 64) / size,
                         large ? 1 : 2,
                         budget};
    for (int held = 1; held < Spec::layout::accumulators; held *= 2) {
      chosen.subtile_rows = max(16, chosen.subtile_rows / 2);
      chosen.down *= min(2, chosen.across);
      chosen.across = max(1, chosen.across / 2);
    }
    return chosen;
  }

  /// Two small work-groups share a multiprocessor, so that one multiplies while the other works
  /// between its products.
  template <class Spec>
  static constexpr generic_shape for_whole_rows() {
    generic_shape chosen{16, 64, 4, 1, narrow ? 32 : 64, 2, large ? RowWiseBudget : budget};
    const auto row_bytes = [&] {
      return Spec::layout::accumulator_cols(chosen.size()) * int{sizeof(typename Spec::sum)};
    };
    while (row_bytes() > 1280 && chosen.depth > 32) chosen.depth /= 2;
    if (!narrow && generic_memory<Spec>::element_bytes <= 2 && row_bytes() <= 768)
      chosen.subtile_rows = 32;
    return chosen;
  }
};

/// For a GEMM of strided 8-bit or 16-bit operands on CUDA. Two fit the smallest multiprocessors.
struct pipelined_tiles {
  template <class Item>
  static constexpr bool serves = true;

  template <class Spec>
  static constexpr generic_shape shape() {
    return {64, 64, 2, 2, 64 / generic_memory<Spec>::element_bytes, 2, 48 << 10, true};
  }
};

/// A shape that the caller chooses for a GEMM, with three stages of DepthBytes.
template <int SubtileRows, int SubtileCols, int Down, int Across, int DepthBytes>
struct fixed_tiles {
  static_assert(
      SubtileRows % 16 == 0 &&
          is_one_of<constant<SubtileCols>, constant<16>, constant<32>, constant<64>> &&
          DepthBytes >= 32 && (DepthBytes & (DepthBytes - 1)) == 0,
      "tenon::generic_pipeline_with: a subtile has a multiple of 16 rows, and 16, 32 or 64 "
      "columns. The depth is a power of two, from 32 bytes.");
  template <class Item>
  static constexpr bool serves = true;

  template <class Spec>
  static constexpr generic_shape shape() {
    static_assert(!Spec::layout::is_row_wise,
                  "tenon::generic_pipeline_with takes no input of a fixed width.");
    const bool is_large = Down * Across > 4 || SubtileRows * SubtileCols > 2048;
    return {SubtileRows,
            SubtileCols,
            Down,
            Across,
            DepthBytes / generic_memory<Spec>::element_bytes,
            is_large ? 2 : 4,
            highest_value<int>};
  }
};

/// Tiles has shape<Spec>() and serves<Item>. Local memory holds the ring of stages, then the
/// resident inputs, and then the spare staging.
template <class Spec, class Tiles>
struct generic_config {
  static constexpr const char* name = "generic";
  template <class Item, class Schedule, class Operands>
  using stages_for = generic_stages<generic_config, Item, Schedule, Operands>;
  using spec = Spec;
  using tiles = Tiles;
  using layout = typename Spec::layout;
  using memory = generic_memory<Spec>;
  using sum = typename Spec::sum;
  static constexpr generic_shape shape = Tiles::template shape<Spec>();

  static constexpr int subtile_rows = shape.subtile_rows, subtile_cols = shape.subtile_cols;
  static constexpr int subtiles_across = shape.across, subtiles = shape.down * shape.across;
  static constexpr int rows = shape.size().rows, cols = shape.size().cols, depth = shape.depth;
  static constexpr int resident_groups = shape.resident_groups;

  static constexpr int stages = max(2, min(3, memory::stages(shape)));
  static constexpr int stage_bytes = memory::of_inputs(shape, true);
  /// After the last step, the ring's memory stages the results.
  static constexpr int staging_bytes = layout::is_row_wise
                                           ? epilogue_staging<sum>::bytes
                                           : epilogue_staging<sum, max(32, subtile_cols)>::bytes;
  static constexpr int ring_bytes = max(stages * stage_bytes, subtiles* staging_bytes);
  static constexpr int spare_offset = ring_bytes + memory::of_inputs(shape, false);
  static constexpr std::size_t local_bytes = spare_offset + memory::spare_bytes;

  template <int Input>
  static constexpr int offset_of =
      layout::template at<Input>::is_streamed ? memory::of_inputs(shape, true, Input)
                                              : ring_bytes + memory::of_inputs(shape, false, Input);

  template <int Axis>
  static constexpr int extent = shape.size().extent(Axis);

  /// An `either` is always K-major, since 8-bit types load quickly in no other way.
  template <int Input, orientation Known, class Axes = typename layout::template at<Input>,
            class T = factor_of<Spec, Input>>
  using slab = local_slab<stored_type<T>, extent<Axes::outer>,
                          round_up(extent<Axes::inner>, memory::depth_step), memory::spacing,
                          shape.is_pipelined, Axes,
                          std::is_same_v<T, first_of<T>> ? Known : orientation::k_major>;

  template <class Item, int Cols>
  struct product_choice {
    using A = typename Spec::A;
    using B = typename Spec::B;
    static constexpr int width = Cols == axis::n ? subtile_cols : extent<Cols>;
    using type = std::conditional_t<
        !Item::moves_chunks || (std::is_same_v<A, float> && layout::is_row_wise),
        column_product<Item, A, B, subtile_rows, width>,
        std::conditional_t<memory::on_outer_products, outer_product<Item, subtile_rows, width>,
                           std::conditional_t<shape.is_pipelined,
                                              pipelined_product<Item, A, B, subtile_rows, width>,
                                              tile_product<Item, A, B, subtile_rows, width>>>>;
  };

  template <class Item, int Cols>
  using product = typename product_choice<Item, Cols>::type;
};

}  // namespace detail
TENON_END_NAMESPACE
