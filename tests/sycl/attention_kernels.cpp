// The kernels on which attention's own tests run.
#include <tenon/attention.hpp>

template void tenon::compile_attention<tenon::bfloat16, 32>();
