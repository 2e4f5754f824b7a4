#include "measure/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "measure/reference.hpp"

namespace tenon::measure {
namespace {

std::size_t padded(const host_matrix& matrix) {
  return detail::round_up(matrix.bytes.size() + 1, 256);
}

bool holds_nan(const host_matrix& matrix) {
  return visit_type(matrix.type, [&]<class T>(T) {
    bool found = false;
    for (std::size_t i = 0; i < matrix.bytes.size(); i += sizeof(T)) {
      found |= std::isnan(convert<float>(detail::read_as<T>(&matrix.bytes[i])));
    }
    return found;
  });
}

}  // namespace

std::string to_string(const problem_shape& shape) {
  return fmt::format("{}x{}x{}", shape.m, shape.n, shape.k);
}

std::vector<problem_shape> suite_for(device_kind kind) {
  if (kind == device_kind::cpu) {
    return {{16, 16, 16},       {32, 32, 32},     {64, 64, 64},       {128, 128, 128},
            {256, 256, 256},    {512, 512, 512},  {1024, 1024, 1024}, {2048, 2048, 2048},
            {1023, 1025, 1021}, {1, 4096, 4096},  {16, 4096, 4096},   {128, 3072, 768},
            {128, 768, 3072},   {100000, 64, 64}, {20000, 128, 864},  {64, 64, 65536}};
  }
  return {{512, 512, 512},    {1000, 1000, 1000}, {1024, 1024, 1024},  {2048, 2048, 2048},
          {4096, 4096, 4096}, {8192, 8192, 8192}, {4096, 14336, 4096}, {128, 14336, 4096},
          {16, 4096, 4096},   {100000, 64, 64},   {100000, 128, 1728}, {256, 256, 65536},
          {4095, 4097, 4093}};
}

trial::trial(const queue& q, const trial_spec& spec)
    : queue_(q),
      spec_(spec),
      a_(host_matrix::random(spec.input, spec.shape.m, spec.shape.k, spec.a_col_major, 1)),
      b_(host_matrix::random(spec.input, spec.shape.k, spec.shape.n, spec.b_col_major, 2)),
      d_(host_matrix::zeros(spec.output, spec.shape.m, spec.shape.n)),
      b_offset_(padded(a_)),
      d_offset_(b_offset_ + padded(b_)),
      copy_bytes_(d_offset_ + padded(d_)),
      copies_(q.kind() == device_kind::cpu
                  ? 1
                  : std::min<std::size_t>(
                        1 + detail::ceil_div(2 * q.info().l2_cache_bytes, copy_bytes_), 256)),
      memory_(q, copies_ * copy_bytes_) {
  q.copy(memory_.data(), a_.bytes.data(), a_.bytes.size());
  q.copy(memory_.data() + b_offset_, b_.bytes.data(), b_.bytes.size());
  for (std::size_t i = 1; i < copies_; ++i)
    q.copy(memory_.data() + i * copy_bytes_, memory_.data(), d_offset_);
  q.wait();
}

contestant trial::tenon(const gemm_options& options) const {
  return {"Tenon", [this, options](int call) { gemm(queue_, a(call), b(call), d(call), options); }};
}

void trial::verify(const contestant& entry) {
  std::byte* const result = memory_.data() + d_offset_;
  std::ranges::fill(d_.bytes, std::byte{0xFF});
  queue_.copy(result, d_.bytes.data(), d_.bytes.size());
  queue_.wait();
  entry.run(0);
  queue_.copy(d_.bytes.data(), result, d_.bytes.size());
  queue_.wait();
  const std::string fault =
      holds_nan(d_) ? "part of D was not written"
                    : check_product({.a = a_, .b = b_, .d = d_, .random_signs = true}, 2e6).fault;
  if (!fault.empty()) {
    throw std::runtime_error(fmt::format("{} is wrong on {} {} {}: {}", entry.name,
                                         queue_.info().id, name_of(spec_.input),
                                         to_string(spec_.shape), fault));
  }
}

std::vector<double> trial::run(const std::vector<contestant>& contestants,
                               const race_options& options) {
  for (const contestant& entry : contestants) verify(entry);
  std::vector<double> speeds = race(queue_, contestants, options);
  for (double& speed : speeds) speed = spec_.operations() / speed;
  return speeds;
}

}  // namespace tenon::measure
