// Compiled once for each instruction set that speeds attention up.
#include "attention/dispatch.hpp"
#include "attention/one_pass.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// Its loops run over the real width, so one kernel serves all.
struct cpu_attention_target {
  using launcher = cpu_launcher;
  using pipeline = cpu_route;
  static constexpr int widest_for_two_sums = widest_attention;
};

}  // namespace

template <>
attention_kernels cpu_attention_kernels<architecture::TENON_CPU_ARCHITECTURE>(matrix_type type) {
  return with_conv_type(type, []<class T>(type_tag<T>) {
    if constexpr (!has_conv_kernels(architecture::TENON_CPU_ARCHITECTURE, matrix_type_of<T>)) {
      return attention_kernels{};
    } else if constexpr (std::is_same_v<T, sum_type<T>>) {
      // Only such a result can hold the running sums.
      constexpr int width = axis::n_up_to<widest_attention>;
      return attention_kernels{run_attention<T, width, cpu_attention_target>,
                               run_backward_in_one_pass<T, width>, sum_heads<T, cpu_launcher>,
                               check_offsets<cpu_launcher>};
    } else {
      return compile_attention_kernels<T, widest_attention, cpu_attention_target>();
    }
  });
}

}  // namespace detail
TENON_END_NAMESPACE
