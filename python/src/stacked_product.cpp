#include "stacked_product.hpp"

#include <algorithm>

namespace tenon::python {
namespace {

using axis = stacked_product::axis;

/// Makes `inner` run over both axes, if one stride for each operand can.
bool absorb(axis& inner, const axis& outer) {
  const auto continues = [&](index_t step, index_t jump) { return step * inner.extent == jump; };
  if (outer.extent == 1) return true;
  if (inner.extent == 1)
    inner.strides = outer.strides;
  else if (!std::ranges::equal(inner.strides, outer.strides, continues))
    return false;
  inner.extent *= outer.extent;
  return true;
}

}  // namespace

double stacked_product::terms() const {
  double count =
      static_cast<double>(first[d].rows * first[d].cols) * static_cast<double>(first[a].cols + 1);
  for (const axis& along : batch) count *= static_cast<double>(along.extent);
  return count;
}

void stacked_product::merge_axes() {
  // Products that share B are one taller product, as in a linear layer.
  axis rows{first[d].rows};
  for (const operand which : {a, d, c, bias}) rows.strides[which] = first[which].row_stride;
  while (!batch.empty() && batch.back().strides[b] == 0 && absorb(rows, batch.back()))
    batch.pop_back();
  for (const operand which : {a, d, c, bias}) {
    first[which].rows = rows.extent;
    first[which].row_stride = rows.strides[which];
  }
  for (auto i = std::ssize(batch) - 1; i > 0; --i) {
    if (absorb(batch[i], batch[i - 1])) batch.erase(batch.begin() + i - 1);
  }
}

void stacked_product::run(const queue& q) {
  merge_axes();
  if (!batch.empty()) {
    const auto longest = std::ranges::max_element(batch, {}, &axis::extent);
    const auto& by = longest->strides;
    options.batch = {longest->extent, by[a], by[b], by[d], by[c], by[bias]};
    batch.erase(longest);
  }
  index_t calls = 1;
  for (const axis& along : batch) calls *= along.extent;
  for (index_t call = 0; call < calls; ++call) {
    auto views = first;
    index_t rest = call;
    for (const axis& along : batch) {
      for (int which = 0; which < operand_count; ++which) {
        any_view& view = views[which];
        const index_t offset = rest % along.extent * along.strides[which];
        if (view.data != nullptr)
          view.data = static_cast<std::byte*>(view.data) +
                      offset * static_cast<index_t>(size_of(view.type));
      }
      rest /= along.extent;
    }
    run_one(q, views);
  }
}

void stacked_product::run_one(const queue& q, const std::array<any_view, operand_count>& views) {
  if (options.c) options.c = views[c];
  if (options.bias) options.bias = views[bias];
  if (packed_b != nullptr) return gemm(q, views[a], *packed_b, views[d], options);
  gemm(q, views[a], views[b], views[d], options);
}

}  // namespace tenon::python
