// How a Hopper warp multiplies its share of a stage, for each kind of type. A product has the
// fragment of its sums, `begin`, `add`, and `settle`, after which they may be read.
#pragma once

#include <type_traits>

#include "tenon/pipeline/hopper/warp_products.hpp"
#include "tenon/pipeline/hopper/wgmma_products.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config, class A = first_of<typename Config::A>>
using hopper_product = std::conditional_t<
    Config::on_wgmma,
    std::conditional_t<Config::sums_by_stage, fp8_product<Config>, wgmma_product<Config>>,
    std::conditional_t<std::is_same_v<A, float>, float_product<Config>, double_product<Config>>>;

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
