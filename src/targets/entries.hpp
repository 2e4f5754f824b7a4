// The entry points of the kernels, each defined by one compilation for one target.
#pragma once

#include "gemm/direct_product.hpp"
#include "gemm/problem.hpp"
#include "tenon/training.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether the library compiles a type's kernels for an instruction set: only where it adds to what
/// a plainer one has.
constexpr bool has_kernels(architecture arch, matrix_type type) {
  const bool integer = is_byte_integer(type);
  const bool as_bf16 = type == matrix_type::bf16 || is_fp8(type);
  switch (arch) {
    case architecture::avx2_vnni:
    case architecture::avx512_vnni:
    case architecture::neon_dot: return integer;
    case architecture::avx512_bf16: return as_bf16;
    case architecture::amx: return integer || as_bf16;
    default: return true;
  }
}

struct cpu_entries {
  void (*gemm)(const queue& q, const gemm_problem& problem);
  void (*quantized_gemm)(const queue& q, const gemm_problem& problem, const code_matrix& b);
  void (*scaled_gemm)(const queue& q, const gemm_problem& problem, const block_scales& a,
                      const block_scales& b);
  void (*small_gemm)(const queue& q, const any_const_view& a, const any_const_view& b,
                     const any_view& d);
  direct_kernel (*choose_direct)(const direct_product& product);
  dynamic_matrix (*pack)(const queue& q, const dynamic_matrix& b, matrix_type type);
};

template <architecture Arch>
cpu_entries entries_for();

/// The generic pipeline takes no fp8, and 8-bit integers only K-major. `prepare` makes the copy
/// that it does take, or gives the operand back.
struct generic_entries {
  void (*gemm)(const queue& q, const gemm_problem& problem);
  dynamic_matrix (*prepare)(const queue& q, operand_copy& memory, const tile_schedule& schedule,
                            const dynamic_matrix& from, bool is_a);
};

generic_entries generic_entries_on_cpu();

// One compilation a type, so that they can be built side by side. T may be an `either`.
template <class T>
void gemm_on_hopper(const queue& q, const gemm_problem& problem);
template <class T>
void generic_gemm_on_cuda(const queue& q, const gemm_problem& problem);
template <class T>
void training_product_on_hopper(const queue& q, const training_product& product);

/// bfloat16's also serves floats.
template <class T>
void quantized_gemm_on_cuda(const queue& q, const gemm_problem& problem, const code_matrix& b,
                            pipeline_choice pipeline);
void scaled_gemm_on_cuda(const queue& q, const gemm_problem& problem, const block_scales& a,
                         const block_scales& b);

// These two return false, having done nothing, unless the device and the problem suit them.
bool scaled_gemm_on_hopper(const queue& q, const gemm_problem& problem, const block_scales& a,
                           const block_scales& b);
bool split_gemm_on_hopper(const queue& q, const gemm_problem& problem);

/// Calls run(the problem with the ranges that the offsets give).
void share_out_on_cuda(const queue& q, gemm_problem problem, const index_list& offsets, bool cuts_k,
                       function_ref<const gemm_problem&> run);

/// False if it needs an instruction that the library's nvcc lacked.
bool has_hopper_kernel(const gemm_problem& problem);

dynamic_matrix prepare_on_cuda(const queue& q, operand_copy& memory, const tile_schedule& schedule,
                               const dynamic_matrix& from, bool is_a);
/// A copy of `count` rows, which may go through its index list, as aligned lines.
dynamic_matrix copy_rows_on_cuda(const queue& q, operand_copy& memory, const dynamic_matrix& from,
                                 index_t count);
dynamic_matrix pack_on_cuda(const queue& q, const dynamic_matrix& b, matrix_type type);

/// Calls f(type_tag) with the type whose GPU kernels multiply `type`.
template <class F>
void with_kernel_type(matrix_type type, F f) {
  switch (type) {
    case matrix_type::fp64: return f(type_tag<double>{});
    case matrix_type::fp32: return f(type_tag<float>{});
    case matrix_type::tf32: return f(type_tag<precision::tf32>{});
    case matrix_type::bf16: return f(type_tag<bfloat16>{});
    case matrix_type::fp16: return f(type_tag<half>{});
    case matrix_type::sint8:
    case matrix_type::uint8: return f(type_tag<either_integer>{});
    default: return f(type_tag<either_fp8>{});
  }
}

}  // namespace detail
TENON_END_NAMESPACE
