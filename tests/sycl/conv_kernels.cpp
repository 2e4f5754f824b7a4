// The kernels on which the convolutions' own tests run.
#include <tenon/conv.hpp>

template void tenon::compile_conv<float>();
template void tenon::compile_conv<tenon::bfloat16>();
