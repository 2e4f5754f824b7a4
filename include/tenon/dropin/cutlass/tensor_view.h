// Matrices in memory, as the reference functions take them.
#pragma once

#include "tenon/dropin/cutlass/coord.h"
#include "tenon/dropin/cutlass/layout/matrix.h"

namespace cutlass {

template <class Element, class Layout>
class TensorRef {
 public:
  TensorRef() = default;
  TensorRef(Element* data, const Layout& layout) : data_(data), layout_(layout) {}

  Element* data() const { return data_; }
  const Layout& layout() const { return layout_; }
  Element& at(const MatrixCoord& coord) const { return data_[layout_(coord)]; }

 private:
  Element* data_ = nullptr;
  Layout layout_;
};

template <class Element, class Layout>
class TensorView : public TensorRef<Element, Layout> {
 public:
  TensorView() = default;
  TensorView(Element* data, const Layout& layout, const MatrixCoord& extent)
      : TensorRef<Element, Layout>(data, layout), extent_(extent) {}

  const MatrixCoord& extent() const { return extent_; }

 private:
  MatrixCoord extent_;
};

}  // namespace cutlass
