// One kernel for each type that ldg takes. Its name carries the bytes asked for, and their
// alignment.
#include <tenon/tiles.hpp>

template <class T, int Bytes, int Alignment>
__global__ void probe(const T* from, T* to) {
  *to = tenon::ldg(from);
}

template <class T, int N>
void use_arrays() {
  probe<tenon::vec<T, N>, N * sizeof(T), alignof(tenon::vec<T, N>)><<<1, 1>>>(nullptr, nullptr);
  probe<tenon::marray<T, N>, N * sizeof(T), alignof(T)><<<1, 1>>>(nullptr, nullptr);
}

template <class... T>
void use_types() {
  (probe<T, sizeof(T), alignof(T)><<<1, 1>>>(nullptr, nullptr), ...);
  ((use_arrays<T, 2>(), use_arrays<T, 3>(), use_arrays<T, 4>()), ...);
}

void use_all() {
  use_types<char, signed char, unsigned char, wchar_t, char16_t, char32_t, short, unsigned short,
            int, unsigned, long, unsigned long, long long, unsigned long long, tenon::half,
            tenon::bfloat16, float, double>();
}
