#pragma once

#include "tenon/dropin/detail/cutlass_reference_activation.hpp"

namespace cutlass::reference::device {

template <class Element, class Layout>
void TensorReLu(TensorView<Element, Layout> view) {
  ::tenon::detail::activate_in_place<epilogue::thread::ReLu>(view);
}

}  // namespace cutlass::reference::device
