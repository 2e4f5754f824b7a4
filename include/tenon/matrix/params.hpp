// The compile-time query: tile shapes for an architecture.
#pragma once

#include <cstddef>

#include "tenon/backend/tile_shapes.hpp"
#include "tenon/matrix/mad.hpp"

TENON_BEGIN_NAMESPACE
inline namespace TENON_TARGET {

/// The architecture being compiled for. Under a GPU compiler it differs between host and device
/// code.
inline constexpr architecture current_architecture =
#if defined(TENON_PTX_PASS)
    TENON_PTX_PASS >= 900   ? architecture::nvidia_gpu_sm_90
    : TENON_PTX_PASS >= 890 ? architecture::nvidia_gpu_sm_89
    : TENON_PTX_PASS >= 800 ? architecture::nvidia_gpu_sm_80
                            : architecture::portable;
#elif defined(TENON_SYCL_COMPILER)
    detail::spirv_architecture;
#elif defined(TENON_HIP_PASS)
    detail::mfma_instructions::generation == 3   ? architecture::amd_gpu_gfx942
    : detail::mfma_instructions::generation == 2 ? architecture::amd_gpu_gfx90a
                                                 : architecture::portable;
#else
    architecture::TENON_CPU_ARCHITECTURE;
#endif

}  // namespace TENON_TARGET

/// Without sizes, the architecture's best shape for these types. With sizes, a check that they are
/// native there.
template <architecture Arch, class Ta, class Tb, class Tc, class Td = Tc, std::size_t Rows = 0,
          std::size_t Cols = 0, std::size_t Depth = 0>
struct matrix_params {
 private:
  using input = detail::operand_type<Ta>;
  static constexpr detail::tile_facts facts = detail::facts_of(Arch, matrix_type_of<input>);
  static constexpr bool sized = Rows != 0 || Cols != 0 || Depth != 0;
  static constexpr bool pads =
      Arch != architecture::intel_xmx8 && Arch != architecture::intel_xmx16;
  static constexpr bool types_fit = detail::multiplies<input, detail::operand_type<Tb>> &&
                                    detail::accumulates<input, detail::operand_type<Tc>> &&
                                    detail::accumulates<input, detail::operand_type<Td>>;
  static_assert(types_fit,
                "tenon::matrix_params: joint_matrix_mad does not take these types. Try bfloat16 or "
                "half with float, or 8-bit integers with int32_t.");
  static_assert(!types_fit || !sized || facts.native,
                "tenon::matrix_params: this architecture has no instruction for these types. Leave "
                "the sizes out for a good emulated shape, or declare joint_matrix directly.");
  static_assert(!types_fit || !sized || !facts.native ||
                    (Rows * Cols * Depth != 0 && Rows % facts.step.m == 0 &&
                     Cols % facts.step.n == 0 && Depth % facts.step.k == 0 &&
                     (pads || detail::fits_pieces(facts, {Rows, Cols, Depth}))),
                "tenon::matrix_params: these sizes are not native on this architecture. Leave them "
                "out to get its best shape, or give multiples of that shape.");

 public:
  static constexpr std::size_t M = sized ? Rows : facts.best.m;
  static constexpr std::size_t N = sized ? Cols : facts.best.n;
  static constexpr std::size_t K = sized ? Depth : facts.best.k;

  template <class Group, layout Layout>
  using joint_matrix_a = joint_matrix<Group, Ta, use::a, M, K, Layout>;
  template <class Group, layout Layout>
  using joint_matrix_b = joint_matrix<Group, Tb, use::b, K, N, Layout>;
  template <class Group>
  using joint_matrix_c = joint_matrix<Group, Tc, use::accumulator, M, N>;
  template <class Group>
  using joint_matrix_d = joint_matrix<Group, Td, use::accumulator, M, N>;
};

TENON_END_NAMESPACE
