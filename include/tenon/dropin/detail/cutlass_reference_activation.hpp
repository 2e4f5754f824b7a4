// Activations in place, on the default queue. They use the epilogue's own functions, since
// sycl-tla's examples expect the two to agree in every bit.
#pragma once

#include <sycl/sycl.hpp>

#include "tenon/dropin/cute/util/compat.hpp"
#include "tenon/dropin/cutlass/epilogue/thread/activation.h"
#include "tenon/dropin/cutlass/tensor_view.h"

TENON_BEGIN_NAMESPACE
namespace detail {

template <template <class> class Activation, class Element, class Layout>
void activate_in_place(::cutlass::TensorView<Element, Layout> view) {
  const ::sycl::range<2> elements(view.extent().row(), view.extent().column());
  ::compat::get_default_queue().parallel_for(elements, [=](::sycl::id<2> id) {
    Element& element = view.at({static_cast<int>(id[0]), static_cast<int>(id[1])});
    element = Activation<Element>{}(element);
  });
}

}  // namespace detail
TENON_END_NAMESPACE
