#include "loaded.hpp"

#include <deque>

#include "queues.hpp"
#include "tenon/loadable.hpp"

namespace tenon::python {
namespace {

/// Returns the tensors that the function may have written to.
nb::list call_loaded(nb::handle describe, std::uintptr_t address, const nb::tuple& given) {
  using form = detail::loaded_argument::form;
  const array_reader reader("tenon.torch.load", describe, /*takes_int64=*/true);
  std::deque<array> arrays;
  std::deque<std::string> roles;
  std::vector<detail::loaded_argument> arguments(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    detail::loaded_argument& one = arguments[i];
    if (nb::isinstance<nb::int_>(given[i]) || nb::isinstance<nb::float_>(given[i])) {
      const bool is_whole =
          nb::isinstance<nb::int_>(given[i]) && nb::try_cast(given[i], one.integer);
      one.kind = is_whole ? form::integer : form::real;
      one.real = nb::cast<double>(given[i]);
      continue;
    }
    const char* const role = roles.emplace_back(detail::message("argument ", i)).c_str();
    const array& x = arrays.emplace_back(reader.read(given[i], role));
    reader.check_together(arrays.front(), x);
    // A copy would lose what the function writes.
    if (!x.is_plain) raise_value_error(reader.call(), role, " is unaligned, or lazily negated.");
    one = {form::tensor,     0,    0, x.data, x.type, static_cast<int>(x.rank()), x.sizes.data(),
           x.strides.data(), false};
  }
  if (arrays.empty())
    raise_type_error(reader.call(), "the call needs a tensor, to choose its device.");
  run_beside(arrays.front(), detail::highest_value<double>, [&](const queue& q) {
    reinterpret_cast<detail::loaded_entry>(address)(q, arguments.data(),
                                                    static_cast<int>(arguments.size()));
  });
  nb::list written;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (arguments[i].is_written) written.append(given[i]);
  }
  return written;
}

}  // namespace

void bind_loaded(nb::module_& module) { module.def("call_loaded", call_loaded); }

}  // namespace tenon::python
