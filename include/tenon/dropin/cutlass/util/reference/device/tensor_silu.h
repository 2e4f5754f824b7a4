#pragma once

#include "tenon/dropin/detail/cutlass_reference_activation.hpp"

namespace cutlass::reference::device {

template <class Element, class Layout>
void TensorSiLu(TensorView<Element, Layout> view) {
  ::tenon::detail::activate_in_place<epilogue::thread::SiLu>(view);
}

}  // namespace cutlass::reference::device
