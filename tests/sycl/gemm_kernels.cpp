// The kernels on which the GEMM's own tests run.
#include <cstdint>
#include <tenon/gemm.hpp>

template void tenon::compile_gemm<float>();
template void tenon::compile_gemm<tenon::bfloat16>();
template void tenon::compile_gemm<std::uint8_t, std::int8_t>();
