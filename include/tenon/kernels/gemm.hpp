// The GEMM: one body for every device.
#pragma once

#include "tenon/block/accumulator.hpp"
#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// A body for for_each_tile that sums a tile and hands it to epilogue(group, sum, tile).
template <class Epilogue>
struct gemm_body {
  Epilogue epilogue;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    block_accumulator<Group> sum(group);
    for (auto stage : stages) block_mad(group, sum, stage.a, stage.b);
    epilogue(group, sum, tile);
  }
};

template <class Epilogue>
gemm_body(Epilogue) -> gemm_body<Epilogue>;

namespace detail {

/// The epilogue that only stores.
template <class Destination>
struct plain_store {
  Destination to;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, to);
  }
};

}  // namespace detail
TENON_END_NAMESPACE
