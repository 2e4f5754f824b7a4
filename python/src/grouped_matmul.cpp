#include <map>

#include "products.hpp"
#include "queues.hpp"

namespace tenon::python {

nb::list grouped_matmul(nb::handle describe, const nb::tuple& all_a, const nb::tuple& all_b) {
  if (all_a.size() != all_b.size()) {
    raise_value_error("tenon.grouped_matmul", "the lists have ", all_a.size(), " and ",
                      all_b.size(), " matrices, but must have as many each.");
  }
  struct problem {
    array a, b, d;
  };
  std::vector<problem> problems;
  // One launch takes one pair of types.
  std::map<input_types, std::vector<gemm_operands>> groups;
  double terms = 0;
  for (std::size_t i = 0; i < all_a.size(); ++i) {
    const std::string call = "tenon.grouped_matmul, product " + std::to_string(i);
    const array_reader reader(call.c_str(), describe);
    array a = reader.read(all_a[i], "a");
    array b = reader.read_beside(a, all_b[i], "b");
    if (i != 0) reader.check_together(problems.front().a, a);
    const input_types inputs = promote(a.type, b.type, call.c_str());
    if (a.rank() != 2 || b.rank() != 2 || a.sizes[1] != b.sizes[0]) {
      raise_value_error(call.c_str(), "a has shape ", to_string(a.sizes), " and b has shape ",
                        to_string(b.sizes), ", but they must be (M, K) and (K, N).");
    }
    reader.make_plain(a, inputs.a);
    reader.make_plain(b, inputs.b);
    array d = reader.empty_like(a, {a.sizes[0], b.sizes[1]}, usual_result(inputs));
    groups[inputs].push_back({a.matrix(), b.matrix(), d.matrix()});
    terms += static_cast<double>(d.sizes[0] * d.sizes[1]) * static_cast<double>(a.sizes[1] + 1);
    problems.push_back({std::move(a), std::move(b), std::move(d)});
    problems.front().a.role = "the first product";
  }

  nb::list results;
  if (problems.empty()) return results;
  run_beside(problems.front().a, terms, [&](const queue& q) {
    for (const auto& [inputs, group] : groups) grouped_gemm(q, group);
  });
  for (const problem& done : problems) results.append(done.a.library.attr("finish")(done.d.source));
  return results;
}

}  // namespace tenon::python
