#include <fmt/core.h>

#include <stdexcept>

#include "array_file.hpp"
#include "commands.hpp"
#include "io/atomic_file.hpp"
#include "io/npy.hpp"
#include "measure/reference.hpp"
#include "resident.hpp"
#include "rounding.hpp"
#include "tenon/core/message.hpp"
#include "tenon/gemm.hpp"

namespace tenon::cli {
namespace {

using detail::reject;
using measure::host_matrix;
using measure::is_integer;

class matrix_file : public array_file {
 public:
  explicit matrix_file(const std::string& path)
      : array_file(path, 2, 2, "a matrix has 2 dimensions") {}
};

void check_scale(const char* flag, double value, matrix_type type) {
  if (is_integer(type) && value != convert<std::int32_t>(value)) {
    reject(flag, " is ", value, ", but an ", name_of(type),
           " product needs a whole number that fits 32 bits. Try --type f32.");
  }
}

void check_memory(const matrix_file& a, const matrix_file& b, matrix_type input, matrix_type sum,
                  bool has_c) {
  const double results = static_cast<double>(a.rows()) * static_cast<double>(b.cols());
  const double needed = (a.elements() + b.elements()) * static_cast<double>(size_of(input)) +
                        results * static_cast<double>(size_of(sum)) * (has_c ? 2 : 1);
  check_host_memory(a.describe() + " and " + b.describe() + ": the product", needed);
}

void check_result(const measure::product_claim& claim) {
  const measure::verdict verdict = measure::check_product(claim, {.budget = 1e8});
  if (!verdict.fault.empty()) throw std::runtime_error("the check failed: " + verdict.fault + ".");
  fmt::print(
      stderr,
      "check passed on {} of {} elements; the largest error is {:.2g} of the rounding bound\n",
      verdict.checked, claim.d.rows * claim.d.cols, verdict.worst);
}

}  // namespace

void run_gemm(const gemm_arguments& arguments) {
  // Everything that the headers can show is checked before any data is read.
  matrix_file a_file(arguments.a);
  matrix_file b_file(arguments.b);
  if (a_file.cols() != b_file.rows()) {
    reject("the shapes do not fit: ", a_file.describe(), " and ", b_file.describe(),
           ", but A needs as many columns as B has rows.");
  }
  std::optional<matrix_file> c_file(arguments.c);
  if (c_file && (c_file->rows() != a_file.rows() || c_file->cols() != b_file.cols())) {
    reject("the shapes do not fit: ", c_file->describe(), ", but the product is ", a_file.rows(),
           " x ", b_file.cols(), ".");
  }
  gemm_options options{.alpha = arguments.alpha, .beta = arguments.beta.value_or(c_file ? 1 : 0)};
  if (options.beta != 0 && !c_file)
    reject("--beta is ", options.beta, ", but there is no --c for it to scale.");
  const matrix_type type = arguments.type.value_or(common_type(a_file.type(), b_file.type()));
  check_scale("--alpha", options.alpha, type);
  check_scale("--beta", options.beta, type);
  if (type == matrix_type::tf32) options.precision = float_precision::tf32;
  const matrix_type sum = measure::summed_in(type);
  check_memory(a_file, b_file, type, sum, options.beta != 0);
  detail::check_writable(arguments.output);
  const queue q(arguments.device, {.threads = arguments.threads});

  // Files of int8 and uint8 each keep their own sign.
  const bool own_types = !arguments.type && is_integer(type);
  host_matrix a = a_file.read_as(own_types ? a_file.type() : type);
  host_matrix b = b_file.read_as(own_types ? b_file.type() : type);
  host_matrix c = c_file && options.beta != 0 ? c_file->read_as(sum) : host_matrix{};
  host_matrix d = host_matrix::zeros(sum, a.rows, b.cols);

  const resident left(q, a);
  const resident right(q, b);
  const resident addend(q, c);
  const resident result(q, d);
  options.c = addend.view();
  gemm(q, left.view(), right.view(), result.view(), options);
  result.bring_back();

  if (arguments.check)
    check_result({.a = a,
                  .b = b,
                  .d = d,
                  .c = &c,
                  .alpha = options.alpha,
                  .beta = options.beta,
                  .device = q.kind()});
  detail::write_npy(arguments.output, d.type, {d.rows, d.cols}, d.bytes);
}

}  // namespace tenon::cli
