#include <memory>

#include "products.hpp"
#include "queues.hpp"

namespace tenon::python {

packed_array pack(nb::handle describe, nb::handle given) {
  const array_reader reader("tenon.pack", describe);
  array b = reader.read(given, "b");
  check_multiplies(b.type, reader.call(), "b");
  if (b.rank() != 2)
    raise_value_error(reader.call(), "b has shape ", to_string(b.sizes), ", but needs two axes.");
  reader.make_plain(b, b.type);
  std::unique_ptr<packed_matrix> packed;
  const double elements = static_cast<double>(b.sizes[0]) * static_cast<double>(b.sizes[1]);
  run_beside(b, elements,
             [&](const queue& q) { packed = std::make_unique<packed_matrix>(q, b.matrix()); });
  return {*packed, b.device};
}

}  // namespace tenon::python
