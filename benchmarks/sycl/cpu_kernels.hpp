// What the SYCL compiler builds for cpu.cpp. Each computes d = a·b for square row-major matrices.
#pragma once

#include "tenon/backend/queue.hpp"

namespace tenon::bench {

/// In order, on SYCL's CPU device.
queue open_sycl_cpu();

struct square_product {
  const void *a, *b;
  float* d;
  int size;
};

/// One work-item for each element.
void plain_loop_bf16(const queue& q, const square_product& p);
void plain_loop_f32(const queue& q, const square_product& p);

/// One 16×16×16 tile a sub-group. With 0 lanes the kernel asks for no size.
void one_tile_bf16(const queue& q, const square_product& p, int lanes);

void cutlass_f32(const queue& q, const square_product& p);

}  // namespace tenon::bench
