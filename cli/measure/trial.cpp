#include "measure/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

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

double trial_spec::bytes() const {
  const auto inputs = static_cast<double>(batch * (shape.m + shape.n) * shape.k);
  const auto results = static_cast<double>(batch * shape.m * shape.n);
  return inputs * static_cast<double>(size_of(input)) +
         results * static_cast<double>(size_of(output));
}

matrix_type usual_result(matrix_type input) {
  return is_integer(input)       ? matrix_type::sint32
         : detail::is_fp8(input) ? matrix_type::bf16
                                 : stored_as(input);
}

std::string to_string(const problem_shape& shape) {
  return fmt::format("{}x{}x{}", shape.m, shape.n, shape.k);
}

std::string to_string(const trial_spec& spec) {
  return fmt::format("{}{} {}{}", spec.batch == 1 ? "" : fmt::format("{} of ", spec.batch),
                     to_string(spec.shape), spec.a_col_major ? 'T' : 'N',
                     spec.b_col_major ? 'T' : 'N');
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

trial::trial(const queue& q, const trial_spec& spec, bool rotates)
    : queue_(q),
      spec_(spec),
      a_(host_matrix::random(spec.input, spec.batch * spec.shape.m, spec.shape.k, spec.a_col_major,
                             1)),
      b_(host_matrix::random(spec.seven_bit_a ? matrix_type::sint8 : spec.input,
                             spec.batch * spec.shape.k, spec.shape.n, spec.b_col_major, 2)),
      d_(host_matrix::zeros(spec.output, spec.batch * spec.shape.m, spec.shape.n)),
      b_offset_(padded(a_)),
      d_offset_(b_offset_ + padded(b_)),
      copy_bytes_(d_offset_ + padded(d_)),
      copies_(q.kind() == device_kind::cpu || !rotates
                  ? 1
                  : std::min<std::size_t>(
                        1 + detail::ceil_div(2 * q.info().l2_cache_bytes, copy_bytes_), 256)),
      memory_(q, copies_ * copy_bytes_) {
  if (spec.seven_bit_a) {
    for (std::byte& value : a_.bytes) value >>= 1;
  }
  q.copy(memory_.data(), a_.bytes.data(), a_.bytes.size());
  q.copy(memory_.data() + b_offset_, b_.bytes.data(), b_.bytes.size());
  for (std::size_t i = 1; i < copies_; ++i)
    q.copy(memory_.data() + i * copy_bytes_, memory_.data(), d_offset_);
  q.wait();
}

contestant trial::tenon(gemm_options options) const {
  if (spec_.input == matrix_type::tf32) options.precision = float_precision::tf32;
  const auto [m, n, k] = spec_.shape;
  if (spec_.batch != 1) options.batch = {spec_.batch, m * k, k * n, m * n};
  // The views are made beforehand, as the peers' arguments are.
  std::vector<gemm_operands> operands;
  for (int copy = 0; copy < copies(); ++copy) {
    gemm_operands& first = operands.emplace_back(gemm_operands{a(copy), b(copy), d(copy)});
    first.a.rows = first.d.rows = m;
    first.b.rows = k;
  }
  return {"Tenon", [this, options, operands](int call) {
            const gemm_operands& own = operands[copy_number(call)];
            gemm(queue_, own.a, own.b, own.d, options);
          }};
}

void trial::verify(const contestant& entry, const check_options& options) {
  spoil_result();
  entry.run(0);
  check_result(entry.name, options);
}

void trial::spoil_result() {
  std::ranges::fill(d_.bytes, std::byte{0xFF});
  queue_.copy(memory_.data() + d_offset_, d_.bytes.data(), d_.bytes.size());
  queue_.wait();
}

void trial::check_result(const std::string& name, const check_options& options) {
  queue_.copy(d_.bytes.data(), memory_.data() + d_offset_, d_.bytes.size());
  queue_.wait();
  const product_claim claim{.a = a_,
                            .b = b_,
                            .d = d_,
                            .random_signs = true,
                            .device = queue_.kind(),
                            .batch = spec_.batch};
  const std::string fault =
      holds_nan(d_) ? "part of D was not written" : check_product(claim, options).fault;
  if (!fault.empty()) {
    throw std::runtime_error(fmt::format("{} is wrong on {} {} {}: {}", name, queue_.info().id,
                                         name_of(spec_.input), to_string(spec_.shape), fault));
  }
}

std::vector<double> trial::run(const std::vector<contestant>& contestants,
                               const race_options& options) {
  for (const contestant& entry : contestants) verify(entry);
  return speeds_of(queue_, contestants, spec_.operations(), options);
}

}  // namespace tenon::measure
