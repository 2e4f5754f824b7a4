#include <optional>
#include <sstream>
#include <vector>

#include "soak/device_matrix.hpp"
#include "soak/soak.hpp"
#include "support/dice.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {

/// A permutation of the rows, unless the step is 1.
struct row_order {
  index_t step, rows;
  TENON_INLINE index_t operator()(index_t, index_t row, index_t) const { return row * step % rows; }
};

/// What D should hold, from the patterns and not from the operands' memory.
struct product_value {
  pattern a, b, c, bias, scale;
  index_t k;
  row_order gather, unscatter;
  int alpha, beta;
  bool has_bias, has_scale, has_relu;

  TENON_INLINE int operator()(index_t problem, index_t row, index_t col) const {
    const index_t from = gather(0, unscatter(0, row, 0), 0);
    int sum = 0;
    for (index_t i = 0; i < k; ++i) sum += a(problem, from, i) * b(problem, i, col);
    sum = alpha * (has_scale ? scale(0, 0, col) : 1) * sum + beta * c(problem, row, col) +
          (has_bias ? bias(0, 0, col) : 0);
    return has_relu && sum < 0 ? 0 : sum;
  }
};

namespace {

using type = matrix_type;
constexpr type input_types[][2] = {
    {type::fp64, type::fp64},   {type::fp32, type::fp32},         {type::tf32, type::tf32},
    {type::bf16, type::bf16},   {type::fp16, type::fp16},         {type::sint8, type::sint8},
    {type::uint8, type::sint8}, {type::fp8_e4m3, type::fp8_e4m3}, {type::fp8_e5m2, type::fp8_e4m3}};

enum form : int { single, batch, group, gather, scatter, packed, split, generic, form_count };
enum epilogue : int { bare, with_c, with_bias, with_all, epilogue_count };

/// On a GPU, each multiprocessor gets many tiles. A short K makes the hand-overs frequent.
problem_shape roll_shape(dice& roll, const queue& q, form kind) {
  const index_t scale = q.kind() == device_kind::cpu ? 16 : 1;
  if (kind == split) return {64 + roll.below(300), 64 + roll.below(300), 16384 / scale};
  const index_t part = kind == batch || kind == group ? 3 : 1;
  const index_t unit = roll.one_in(4) ? 1 : 16;
  const auto size = [&](index_t least, index_t most) {
    return (least + roll.below(most - least)) / unit * unit;
  };
  if (roll.one_in(4)) return {size(30000, 60000) / scale / part, size(32, 140), size(32, 300)};
  return {size(4096, 8192) / scale / part, size(1024, 2048) / scale,
          roll.one_in(4) ? size(256, 1024) : size(48, 256)};
}

/// By rows or by columns, mostly with gaps that keep the lines aligned.
placement roll_placement(dice& roll, index_t rows, index_t cols, int one_in_turned) {
  const index_t gap = roll.one_in(8) ? 1 : 16 * roll.below(2);
  return roll.one_in(one_in_turned) ? placement{1, rows + gap} : placement{cols + gap, 1};
}

struct problem {
  device_matrix a, b, c, d, bias, scale;
  buffer<float> expected;
};

class product_case {
 public:
  product_case(const queue& q, std::uint32_t number)
      : queue_(q),
        roll_(number),
        types_(input_types[number % std::size(input_types)]),
        epilogue_(static_cast<epilogue>(number / std::size(input_types) % epilogue_count)),
        form_(static_cast<form>(number / std::size(input_types) / epilogue_count % form_count)) {
    const bool is_integer = detail::is_byte_integer(types_[0]);
    result_ = types_[0] == type::fp64               ? type::fp64
              : roll_.one_in(2)                     ? roll_.pick({type::bf16, type::fp16})
              : is_integer && epilogue_ != with_all ? type::sint32
                                                    : type::fp32;
    options_.precision = types_[0] == type::tf32 ? float_precision::tf32 : float_precision::full;
    options_.pipeline = form_ == generic ? pipeline_choice::generic : pipeline_choice::automatic;
    options_.alpha = epilogue_ == with_all ? -1 : 1;
    options_.beta = epilogue_ == with_c ? 1 : epilogue_ == with_all ? 2 : 0;
    if (epilogue_ == with_bias) options_.activation = activation::relu;
    if (form_ == split) options_.splits = 2 + static_cast<int>(roll_.below(30));
    name_ << "case " << number << ": " << name_of(types_[0]) << " to " << name_of(result_)
          << ", form " << form_ << ", epilogue " << epilogue_;
    for (int i = 0; i < (form_ == group ? 3 : 1); ++i) add_problem(number + 1000 * i);
  }

  int repeat(int repeats) {
    std::vector<gemm_operands> all;
    for (const problem& p : problems_) {
      gemm_operands& one = all.emplace_back(gemm_operands{p.a.view(), p.b.view(), p.d.view()});
      if (options_.beta != 0) one.c = p.c.view();
      if (epilogue_ >= with_bias) one.bias = p.bias.view();
      if (epilogue_ == with_all) one.scale_b = p.scale.view();
    }
    const gemm_operands& one = all.front();
    gemm_options options = options_;
    if (form_ != group) {
      options.c = one.c;
      options.bias = one.bias;
      options.scale_b = one.scale_b;
    }
    std::optional<packed_matrix> b;
    if (form_ == packed) b.emplace(queue_, one.b, options.precision);
    gemm_plan plan = form_ == group ? gemm_plan(queue_, all, options)
                     : b            ? gemm_plan(queue_, one.a, *b, one.d, options)
                                    : gemm_plan(queue_, one.a, one.b, one.d, options);
    plan.initialize();
    for (int i = 0; i < repeats; ++i) {
      if (i % 2 == 0) {
        plan.run();
      } else if (form_ == group) {
        grouped_gemm(queue_, all, options);
      } else {
        b ? gemm(queue_, one.a, *b, one.d, options) : gemm(queue_, one.a, one.b, one.d, options);
      }
      for (const problem& p : problems_) p.d.check(p.expected);
    }
    for (const problem& p : problems_) EXPECT_TRUE(p.d.was_always_right()) << name_.str();
    return repeats;
  }

 private:
  void add_problem(std::uint32_t seed) {
    const problem_shape shape = roll_shape(roll_, queue_, form_);
    const index_t m = shape.m, n = shape.n, k = shape.k, count = form_ == batch ? 3 : 1;
    name_ << ", " << m << " x " << n << " x " << k;
    const auto make = [&](type of, index_t many, index_t rows, index_t cols, int one_in_turned) {
      return device_matrix(queue_, of == type::tf32 ? type::fp32 : of, many, rows, cols,
                           roll_placement(roll_, rows, cols, one_in_turned));
    };
    // Stepping by m - 1 is its own inverse.
    const row_order straight{1, m}, reversed{m - 1, m};
    const product_value value{{seed, types_[0] == type::uint8 ? 0 : -4},
                              {seed + 1},
                              {seed + 2},
                              {seed + 3},
                              {seed + 4},
                              k,
                              form_ == gather ? reversed : straight,
                              form_ == scatter ? reversed : straight,
                              static_cast<int>(options_.alpha),
                              static_cast<int>(options_.beta),
                              epilogue_ >= with_bias,
                              epilogue_ == with_all,
                              epilogue_ == with_bias};
    const problem& p = problems_.emplace_back(
        problem{make(types_[0], count, m, k, form_ == gather ? 8 : 2),
                make(types_[1], count, k, n, 2), make(result_, count, m, n, 6),
                make(result_, count, m, n, 6), device_matrix(queue_, result_, 1, 1, n, {n, 1}),
                device_matrix(queue_, type::fp32, 1, 1, n, {n, 1}),
                reference(queue_, count, m, n, value, k)});
    p.a.fill(value.a);
    p.b.fill(value.b);
    p.c.fill(value.c);
    p.bias.fill(value.bias);
    p.scale.fill(value.scale);
    if (form_ == batch) {
      options_.batch = {count, p.a.batch_stride(), p.b.batch_stride(), p.d.batch_stride(),
                        p.c.batch_stride()};
    }
    if (form_ != gather && form_ != scatter) return;
    rows_.emplace(queue_, type::sint32, 1, m, 1, placement{1, 1}).fill(reversed);
    (form_ == gather ? options_.gather_a : options_.scatter_d) =
        index_list{static_cast<const std::int32_t*>(rows_->view().data), m};
  }

  const queue& queue_;
  dice roll_;
  const type* types_;
  epilogue epilogue_;
  form form_;
  type result_;
  gemm_options options_;
  std::vector<problem> problems_;
  std::optional<device_matrix> rows_;
  std::ostringstream name_;
};

}  // namespace

const std::uint32_t product_cases = std::size(input_types) * form_count * epilogue_count;

int soak_product(const queue& q, std::uint32_t number, int repeats) {
  return product_case(q, number).repeat(repeats);
}

}  // namespace tenon::test
