#include "gemm/scenario.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "gemm/reference.hpp"
#include "measure/host_matrix.hpp"
#include "support/any_matrix.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

using enum matrix_type;
using measure::is_integer;

/// What all problems of a call share.
struct epilogue_choice {
  matrix_type d, c, bias;
  bool has_bias = false, has_scale_a = false, has_scale_b = false, in_place = false;
  gemm_options options = {};
};

matrix_type roll_output(matrix_type input, dice& roll) {
  if (input == fp64) return roll.pick({fp64, fp64, fp32});
  if (is_integer(input) && roll.one_in(3)) return sint32;
  return roll.pick({fp32, fp32, bf16, fp16, sint8, uint8, fp8_e4m3, fp8_e5m2});
}

matrix_type roll_addend(matrix_type input, matrix_type output, dice& roll) {
  if (input == fp64) return roll.pick({fp64, fp32});
  if (output == sint32) return sint32;
  return is_integer(input) && roll.one_in(2) ? roll.pick({sint32, sint8, uint8})
                                             : roll.pick({fp32, bf16, fp16});
}

epilogue_choice roll_epilogue(const scenario& plot, dice& roll) {
  const matrix_type input = plot.types.a;
  if (!plot.has_epilogue) return {measure::summed_in(input), fp32, fp32};
  const matrix_type d = roll_output(input, roll);
  epilogue_choice choice{d, roll_addend(input, d, roll), roll_addend(input, d, roll),
                         roll.one_in(2)};
  choice.in_place = choice.c == d && roll.one_in(2);
  gemm_options& options = choice.options;
  options.beta = roll.pick({0, 0, 1, -2});
  if (roll.one_in(4)) options.clamp_min = -3;
  if (roll.one_in(4)) options.clamp_max = 5;
  if (d == sint32) {
    options.alpha = roll.pick({1, -3, 0});
    options.activation = roll.pick({activation::none, activation::relu});
    return choice;
  }
  // Sums of bytes are large, and would leave nothing but saturation to check.
  options.alpha = roll.pick({1.0, 1.0, -0.3, 0.7, 0.0}) * (is_integer(input) ? 1e-4 : 1);
  options.activation = static_cast<activation>(roll.below(5));
  options.output_scale = roll.pick({1.0, 1.0, 7.3});
  if (is_integer(d)) options.zero_point = roll.pick({0, 101});
  choice.has_scale_a = roll.one_in(3);
  choice.has_scale_b = roll.one_in(3);
  return choice;
}

std::vector<std::int64_t> roll_rows(index_t count, index_t rows, bool distinct, dice& roll) {
  std::vector<std::int64_t> list(static_cast<std::size_t>(std::max(count, rows)));
  std::iota(list.begin(), list.end(), 0);
  for (index_t i = 0; i < count; ++i) {
    if (distinct) {
      std::swap(list[i], list[i + roll.below(rows - i)]);
    } else {
      list[i] = roll.below(rows);
    }
  }
  list.resize(static_cast<std::size_t>(count));
  return list;
}

/// A list of rows, on the host and, in either width, on the device.
struct chosen_rows {
  chosen_rows(std::vector<std::int64_t> rows, bool is_wide)
      : on_host(std::move(rows)),
        wide(test_queue(), on_host),
        narrow(test_queue(), std::vector<std::int32_t>(on_host.begin(), on_host.end())),
        list(is_wide ? index_list{wide.data(), wide.size()}
                     : index_list{narrow.data(), narrow.size()}) {}

  std::vector<std::int64_t> on_host;
  buffer<std::int64_t> wide;
  buffer<std::int32_t> narrow;
  index_list list;
};

/// One problem, or batch, with its matrices.
class product {
 public:
  product(const scenario& plot, const epilogue_choice& choice, const problem_shape& shape,
          dice& roll)
      : plot_(plot), choice_(choice), shape_(shape), roll_(roll) {
    const bool gathers = plot.kind == form::gather || plot.kind == form::gather_and_scatter;
    const bool scatters = plot.kind == form::scatter || plot.kind == form::gather_and_scatter;
    const bool batched = plot.kind == form::batch ||
                         (plot.kind != form::single && plot.kind != form::group && roll.one_in(4));
    count_ = batched ? 2 + roll.below(3) : 1;
    const index_t a_rows = gathers ? 1 + roll.below(2 * shape.m + 1) : shape.m;
    const index_t d_rows = shape.m + (scatters ? roll.below(9) : 0);
    if (gathers) gather_.emplace(roll_rows(shape.m, a_rows, false, roll), roll.one_in(2));
    if (scatters) scatter_.emplace(roll_rows(shape.m, d_rows, true, roll), roll.one_in(2));

    const auto one_or = [&](index_t size) { return roll.one_in(3) ? 1 : size; };
    add(plot.types.a, one_or(count_), a_rows, shape.k, true);
    add(plot.types.b, plot.kind == form::packed ? 1 : one_or(count_), shape.k, shape.n, true);
    add(choice.d, count_, d_rows, shape.n, false);
    add(choice.c, one_or(count_), d_rows, shape.n, true);
    const bool by_row = roll.one_in(2);
    const index_t bias_length = one_or(by_row ? d_rows : shape.n);
    add(choice.bias, one_or(count_), by_row ? bias_length : 1, by_row ? 1 : bias_length, true);
    const index_t scale_a_length = one_or(a_rows);
    add(fp32, one_or(count_), scale_a_length, 1, true);
    const index_t scale_b_length = one_or(shape.n);
    add(fp32, one_or(count_), 1, scale_b_length, true);
    for (index_t i = 0; i < count_ * d_rows * shape.n; ++i)
      before_.push_back(all_[d].at(i / shape.n / d_rows, i / shape.n % d_rows, i % shape.n));
  }

  gemm_operands operands() const {
    const auto view_if = [&](bool wanted, role which) {
      return wanted ? std::optional<any_const_view>(all_[which].view()) : std::nullopt;
    };
    return {all_[a].view(),
            all_[b].view(),
            all_[d].view(),
            all_[choice_.in_place ? d : c].view(),
            view_if(choice_.has_bias, bias),
            view_if(choice_.has_scale_a, scale_a),
            view_if(choice_.has_scale_b, scale_b)};
  }

  /// For a call that is not a group.
  void complete(gemm_options& options) const {
    const gemm_operands own = operands();
    options.c = own.c;
    options.bias = own.bias;
    options.scale_a = own.scale_a;
    options.scale_b = own.scale_b;
    const auto stride = [&](role which) { return all_[which].batch_stride(); };
    options.batch = {
        count_,       stride(a),       stride(b),      stride(d), stride(choice_.in_place ? d : c),
        stride(bias), stride(scale_a), stride(scale_b)};
    if (gather_) options.gather_a = gather_->list;
    if (scatter_) options.scatter_d = scatter_->list;
  }

  testing::AssertionResult check() {
    if (!all_[d].fetch()) return testing::AssertionFailure() << "a gap in D was written";
    const index_t d_rows = all_[d].view().rows;
    std::vector<index_t> source(static_cast<std::size_t>(d_rows), -1);
    for (index_t i = 0; i < shape_.m; ++i)
      source[scatter_ ? scatter_->on_host[i] : i] = gather_ ? gather_->on_host[i] : i;
    for (index_t i = 0; i < std::ssize(before_); ++i) {
      const index_t problem = i / shape_.n / d_rows, row = i / shape_.n % d_rows,
                    col = i % shape_.n;
      const auto [value, bound] = source[row] < 0
                                      ? expectation{before_[i], 0}
                                      : expect(problem, source[row], row, col, before_[i]);
      if (!plot_.has_epilogue && bound >= 0.125)
        return testing::AssertionFailure() << "a bound of " << bound << " could hide a lost term";
      const double found = all_[d].at(problem, row, col);
      if (std::abs(found - value) <= bound) continue;
      return testing::AssertionFailure()
             << "D[" << problem << "][" << row << "][" << col << "] is " << found << ", not "
             << value << " within " << bound << describe();
    }
    return testing::AssertionSuccess();
  }

 private:
  enum role : std::size_t { a, b, d, c, bias, scale_a, scale_b };
  struct expectation {
    long double value, bound;
  };

  void add(matrix_type type, index_t count, index_t rows, index_t cols, bool may_repeat) {
    const auto value = [&]() -> double {
      if (is_integer(type))
        return static_cast<double>(roll_.below(256) - (type == uint8 ? 0 : 128));
      if (plot_.whole_numbers) return static_cast<double>(roll_.below(9) - 4);
      const double half = roll_.real() / 2;
      const double real = half + std::copysign(0.5, half);
      return type == tf32 ? round_to_tf32(static_cast<float>(real)) : real;
    };
    all_.emplace_back(measure::stored_as(type), count, rows, cols,
                      roll_.place(rows, cols, may_repeat), value);
  }

  expectation expect(index_t problem, index_t a_row, index_t row, index_t col, double old) const {
    const gemm_options& options = choice_.options;
    long double sum = 0;
    double magnitude = 0;
    for (index_t k = 0; k < shape_.k; ++k) {
      const double left = all_[a].at(problem, a_row, k), right = all_[b].at(problem, k, col);
      sum += static_cast<long double>(left) * right;
      magnitude += std::abs(left * right);
    }
    const long double sum_error =
        plot_.whole_numbers ? 0 : magnitude * sum_bound(plot_.types.a, test_queue().kind());
    if (!plot_.has_epilogue) return {sum, sum_error};

    const long double scale = static_cast<long double>(options.alpha) *
                              (choice_.has_scale_a ? all_[scale_a].at(problem, a_row, 0) : 1) *
                              (choice_.has_scale_b ? all_[scale_b].at(problem, 0, col) : 1);
    const long double addend =
        options.beta * (choice_.in_place ? old : all_[c].at(problem, row, col));
    const long double offset = choice_.has_bias ? all_[bias].at(problem, row, col) : 0;
    const long double limited =
        std::clamp<long double>(activated(options.activation, scale * sum + addend + offset),
                                options.clamp_min, options.clamp_max);
    const output_format format = format_of(choice_.d);
    const long double value =
        std::clamp(limited * options.output_scale + options.zero_point, format.least, format.most);
    if (choice_.d == sint32) return {value, 0};

    // A few roundings on the way, through activations whose slope is at most 1.2.
    const long double epsilon = plot_.types.a == fp64 ? 0x1p-52 : 0x1p-23;
    const long double inner =
        options.output_scale *
        (1.2 * std::abs(scale) * sum_error +
         8 * epsilon * (std::abs(scale * sum) + std::abs(addend) + std::abs(offset) + 1));
    return {value, inner + std::max(format.absolute, format.relative * (std::abs(value) + inner))};
  }

  std::string describe() const {
    std::ostringstream text;
    text << ", for " << count_ << " of " << shape_.m << " x " << shape_.n << " x " << shape_.k
         << " in form " << static_cast<int>(plot_.kind) << "; types and strides:";
    for (const any_matrix& one : all_)
      text << " " << name_of(one.view().type) << " " << one.view().row_stride << " "
           << one.view().col_stride << ",";
    return text.str();
  }

  const scenario& plot_;
  const epilogue_choice& choice_;
  problem_shape shape_;
  dice& roll_;
  index_t count_ = 1;
  std::vector<any_matrix> all_;
  std::optional<chosen_rows> gather_, scatter_;
  std::vector<double> before_;
};

/// Calls gemm or grouped_gemm, or a plan for the same, in a workspace at an odd address.
template <class Direct, class... Arguments>
void call(dice& roll, Direct direct, const Arguments&... arguments) {
  if (roll.one_in(2)) return direct(arguments...);
  gemm_plan plan(test_queue(), arguments...);
  const buffer<std::byte> workspace(test_queue(), plan.workspace_bytes() + 1);
  plan.initialize(workspace.data() + 1, plan.workspace_bytes());
  plan.run();
  test_queue().wait();
}

}  // namespace

testing::AssertionResult runs_right(const scenario& plot, dice& roll) {
  const queue& q = test_queue();
  const epilogue_choice choice = roll_epilogue(plot, roll);
  std::vector<product> products;
  std::vector<gemm_operands> problems;
  products.reserve(plot.shapes.size());
  problems.reserve(plot.shapes.size());
  for (const problem_shape& shape : plot.shapes)
    problems.push_back(products.emplace_back(plot, choice, shape, roll).operands());

  gemm_options options = choice.options;
  options.pipeline = plot.pipeline;
  options.precision = plot.types.a == tf32 ? float_precision::tf32 : float_precision::full;
  options.splits = roll.pick({0, 0, 0, 1, 3, 1000});
  if (plot.kind == form::group) {
    call(roll, [&](const auto&... arguments) { grouped_gemm(q, arguments...); }, problems, options);
  } else {
    products.front().complete(options);
    const gemm_operands& p = problems.front();
    const auto direct = [&](const auto&... arguments) { gemm(q, arguments...); };
    if (plot.kind == form::packed) {
      call(roll, direct, p.a, packed_matrix(q, p.b, options.precision), p.d, options);
    } else {
      call(roll, direct, p.a, p.b, p.d, options);
    }
  }
  for (product& one : products) {
    if (testing::AssertionResult result = one.check(); !result) return result;
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon::test
