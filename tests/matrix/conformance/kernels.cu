// The same kernels, under a name that CMake gives to nvcc.
#include "matrix/conformance/kernels.cpp"
