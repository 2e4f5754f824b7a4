// The accumulator of the generic and Hopper pipelines: each sub-group keeps a subtile in registers.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/block/accumulator.hpp"
#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/pipeline/common/split_k.hpp"
#include "tenon/pipeline/common/warp_epilogue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A work-item whose tiles are dealt by Map, for products that use no matrix instruction.
template <class Item, class Map>
struct remapped_item : Item {
  struct tiles : transfer_by_map {
    static constexpr bool has_maps = true;
    template <class T, use Use>
    using map = Map;
  };

  TENON_INLINE explicit remapped_item(const Item& item) : Item(item) {}
};

template <class Item, class Sum, class Map>
using own_accumulator_map = std::enable_if_t<
    std::is_same_v<typename Item::tiles::template map<Sum, use::accumulator>, Map>>;

/// What a sub-group knows of the tile that it helps with. Map deals out its accumulators.
template <class Item, class Sum, class Map, class Store, class Splits = split_k<Sum>>
struct subtile_context {
  using lane_item = std::conditional_t<is_detected<own_accumulator_map, Item, Sum, Map>, Item,
                                       remapped_item<Item, Map>>;
  using sub_group = basic_sub_group<lane_item>;
  using store_type = Store;

  Item item;
  const tile_job& job;
  const Splits& splits;
  int number;    ///< Among the tile's subtiles.
  int row, col;  ///< Of its corner, in the tile.
  bool has_accumulator = false, has_waited = false;

  TENON_INLINE const block_tile& tile() const { return job.tile; }
  TENON_INLINE sub_group get_sub_group() const { return sub_group(lane_item(item)); }

 protected:
  template <int Axis>
  TENON_INLINE block_tile subtile_at(const block_step& step) const {
    const block_tile all = place_of_accumulator<Axis>(job.tile, step);
    return {all.problem, all.row + row, all.col + col, all.rows - row, all.cols - col};
  }
};

/// Group is a subtile_context that also has may_split, subtile<axis>() and with_staging(f). Product
/// has the fragment `sums`, add<Adds>(group, sums, a, b), and settle(group, sums), after which the
/// sums may be touched.
template <class Group, int Cols, class Product, class Fragment = typename Product::sums>
class fragment_accumulator
    : public joint_matrix<typename Group::sub_group, typename Fragment::value_type,
                          use::accumulator, Fragment::rows, Fragment::cols> {
  using sum = typename Fragment::value_type;
  using store_type = typename Group::store_type;
  static_assert(check_accumulator<Group, Cols, sum>());

 public:
  using product_type = Product;
  static constexpr int col_axis = Cols;

  TENON_INLINE explicit fragment_accumulator(Group& group)
      : product_(group), merges_(Group::may_split && !group.has_accumulator) {
    group.has_accumulator = true;
    sums().clear();
    product_.begin(sums());
  }
  fragment_accumulator(const fragment_accumulator&) = delete;
  fragment_accumulator& operator=(const fragment_accumulator&) = delete;
  ~fragment_accumulator() = default;

  TENON_INLINE Fragment& sums() { return access::data(*this); }
  TENON_INLINE const Fragment& sums() const { return access::data(*this); }

  template <bool Adds, class A, class B>
  TENON_INLINE void multiply(Group& group, const A& a, const B& b) {
    // The first test folds even where this object stays in memory until its loops are unrolled.
    if (group.has_waited && merges_ && settled_) refuse_product_after_merge(group.item);
    settled_ = false;
    if constexpr (is_accumulator<A>) {
      // A's own products must be over.
      auto& from = const_cast<A&>(a);
      from.wait(group);
      auto& factors = from.sums();
      const int depth = group.template subtile<A::col_axis>().cols;
      if ((A::col_axis == axis::k || ends_at_n(A::col_axis)) &&
          __builtin_expect(depth < factors.cols, 0)) {
        // B has zeros beyond a short last step, but a NaN in A would still reach the sums.
        factors.for_each(group.item.lane(),
                         [&](int i, int j, int /*row*/, int col) TENON_INLINE_LAMBDA {
                           if (col >= depth) factors.set(i, j, sum{});
                         });
      }
      product_.template add_from_registers<Adds>(group, sums(), factors, b);
    } else {
      product_.template add<Adds>(group, sums(), a, b);
    }
  }

  /// For a Product that has_own_loop. Returns false if it has left some steps.
  TENON_INLINE bool multiply_steps(Group& group) {
    if (group.has_waited && merges_ && settled_) refuse_product_after_merge(group.item);
    settled_ = false;
    return Product::add_steps(group, sums());
  }

  TENON_INLINE bool wait(Group& group) {
    if (settled_) return holds_total_;
    settled_ = group.has_waited = true;
    product_.settle(group, sums());
    if constexpr (Group::may_split) {
      if (merges_) holds_total_ = place(group).rows > 0 && add_parts(group);
    }
    return holds_total_;
  }

  template <class F>
  TENON_INLINE void apply(Group& group, F& f) {
    const block_tile own = place(group);
    const auto visit = [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
      f(sums().registers[Fragment::slot(i, j)], own.row + row, own.col + col);
    };
    // Without the checks, the loads that f makes can all be in flight at once.
    if (own.rows >= Fragment::rows && own.cols >= Fragment::cols) {
      Fragment::for_each(group.item.lane(), visit);
    } else {
      Fragment::for_each(group.item.lane(),
                         [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
                           if (row < own.rows && col < own.cols) visit(i, j, row, col);
                         });
    }
  }

  TENON_INLINE static bool try_store(Group& /*group*/, const matrix_view<sum>& /*to*/) {
    return false;
  }

  template <class Destination, class F>
  TENON_INLINE void store(Group& group, const Destination& to, F& f) {
    const bool holds_total = wait(group);
    group.with_staging([&](sum* staging) TENON_INLINE_LAMBDA {
      if (!holds_total) return;
      // A tensor map ends at the tile's own columns.
      if constexpr (is_declared<Destination> && Cols != axis::k) {
        if (group.tile().cols >= width_of(Cols) &&
            to.store.template try_store<typename Destination::value_type>(staging, place(group),
                                                                          sums(), f))
          return;
      }
      store_type::settle();
      const staging_for<Fragment> staged{staging};
      for_each_staged(group.item, place(group), sums(), staged,
                      [&](const block_tile& part) TENON_INLINE_LAMBDA {
                        staged.write(group.item, part, undeclared(to), f);
                      });
    });
  }

  /// A large subtile goes in halves, so that f is compiled for fewer registers, and one half can
  /// be stored while the other is computed.
  template <class F>
  TENON_INLINE void for_each_patch(Group& group, const F& f) {
    using piece = epilogue_staging<sum>;
    static_assert(Cols == axis::n && Fragment::cols % piece::cols == 0,
                  "tenon::block_for_each_patch takes an accumulator of the tile's own columns.");
    constexpr int halves = Fragment::rows * Fragment::cols * sizeof(sum) > 8192 ? 2 : 1;
    constexpr int rows = Fragment::cols > piece::cols ? Fragment::rows : Fragment::rows / halves;
    constexpr int cols = Fragment::cols > piece::cols ? Fragment::cols / halves : Fragment::cols;
    constexpr int down = Fragment::rows - rows;
    constexpr int across = Fragment::cols - cols;
    const bool holds_total = wait(group);
    group.with_staging([&](sum* staging) TENON_INLINE_LAMBDA {
      if (!holds_total) return;
      if constexpr (Fragment::map::lanes == 8 || Fragment::map::lanes == 16)
        return for_each_small_patch(group, staging, f);
      else {
        block_tile at = place(group);
        auto part = cut<rows, cols>(sums(), 0, 0);
        TENON_NO_UNROLL
        for (int half = 0; half < halves; ++half) {
          if (at.rows <= 0 || at.cols <= 0) return;
          warp_epilogue<decltype(part), decltype(group.item), store_type> patch(group.item, at,
                                                                                staging, part);
          f(patch);
          part = cut<rows, cols>(sums(), down, across);
          at = {at.problem, at.row + down, at.col + across, at.rows - down, at.cols - across};
        }
      }
    });
  }

 private:
  TENON_INLINE static block_tile place(const Group& group) {
    return group.template subtile<Cols>();
  }

  /// In a narrow sub-group, even half a subtile is too many registers to compile f for.
  template <class F>
  TENON_INLINE void for_each_small_patch(Group& group, sum* staging, const F& f) {
    using part_type = fragment<sum, typename Fragment::map, 16, Fragment::map::lanes>;
    for_each_piece<part_type>(
        group.item, place(group), sums(),
        [&](const block_tile& at, auto with_registers) TENON_INLINE_LAMBDA {
          // By way of local memory: a choice among registers makes Intel's compiler copy them all.
          const staging_for<part_type> staged{staging};
          int lane = group.item.lane();
          group.item.pin(lane);
          lane &= Fragment::map::lanes - 1;
          with_registers([&](int row, int col) TENON_INLINE_LAMBDA {
            staged.fill(lane, cut<part_type::rows, part_type::cols>(sums(), row, col));
            group.item.sub_group_barrier();
          });
          part_type part;
          part_type::for_each(0, [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
            part.set(i, j, *staged.template place_of<part_type>(lane, i, j));
          });
          warp_epilogue<part_type, decltype(group.item), store_type> patch(group.item, at, staging,
                                                                           part);
          f(patch);
        });
  }

  TENON_INLINE bool add_parts(Group& group) {
    constexpr int count = Fragment::register_count;
    constexpr int run = decltype(group.item)::moves_chunks ? 16 / int{sizeof(sum)} : 1;
    constexpr int together = max(1, Group::spare_registers * 4 / (count * int{sizeof(sum)}));
    return group.splits.template combine<run, together>(group.item, group.job, group.number,
                                                        [&](auto f) TENON_INLINE_LAMBDA {
                                                          TENON_UNROLL_ON_GPU
                                                          for (int i = 0; i < count; i += run)
                                                            f(sums().registers + i, i);
                                                        });
  }

  Product product_;
  bool merges_;
  bool settled_ = false;
  bool holds_total_ = true;
};

}  // namespace detail
TENON_END_NAMESPACE
