// The GEMM: one body for every device.
#pragma once

#include "tenon/block/accumulator.hpp"
#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// A body for for_each_tile that sums a tile and hands it to epilogue(group, sum, tile).
template <class Epilogue>
struct gemm_body {
  /// All steps go into the first accumulator, before any wait, so parts of K can be added.
  static constexpr bool allows_split_k = true;

  Epilogue epilogue;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    block_accumulator<Group> sum(group);
    block_mad(group, sum, stages);
    epilogue(group, sum, tile);
  }

  /// If the epilogue says how long it is, for the choice of a tile.
  template <class E = Epilogue>
  auto epilogue_passes() const -> decltype(std::declval<const E&>().passes()) {
    return epilogue.passes();
  }

  /// If the epilogue names vectors to prefetch.
  template <class F, class E = Epilogue>
  TENON_INLINE auto for_each_vector(index_t problem, F f) const
      -> decltype(std::declval<const E&>().for_each_vector(problem, f)) {
    return epilogue.for_each_vector(problem, f);
  }
};

template <class Epilogue>
gemm_body(Epilogue) -> gemm_body<Epilogue>;

/// The epilogue that stores the sums to the first declared output.
struct store_output {
  static int passes() { return 0; }

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, block_output<0>(group));
  }
};

TENON_END_NAMESPACE
