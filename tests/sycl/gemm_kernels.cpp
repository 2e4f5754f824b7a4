// The kernels on which the GEMM's own tests run.
#include <cstdint>
#include <tenon/gemm.hpp>

#ifdef TENON_TEST_TYPE
template void tenon::compile_gemm<TENON_TEST_TYPE>();
#else
template void tenon::compile_gemm<float>();
template void tenon::compile_gemm<tenon::bfloat16>();
template void tenon::compile_gemm<std::uint8_t, std::int8_t>();
#endif
