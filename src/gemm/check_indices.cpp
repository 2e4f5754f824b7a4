#include <vector>

#include "gemm/call.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

void check_indices(const char* call, const queue& q, const index_list& list, index_t rows,
                   bool scatters) {
  index_list on_host = list;
  std::vector<std::byte> copy;
  if (q.kind() != device_kind::cpu) {
    copy.resize(checked_bytes(list.size, list.index_bytes));
    device_of(q).download(copy.data(), list.data, copy.size());
    on_host.data = copy.data();
  }
  std::vector<bool> taken(scatters ? rows : 0);
  for (index_t i = 0; i < list.size; ++i) {
    const index_t row = on_host[i];
    if (row < 0 || row >= rows) {
      reject(call, scatters ? ": scatter_d[" : ": gather_a[", i, "] is ", row, ", but ",
             scatters ? "D" : "A", " has ", rows, " rows.");
    }
    if (!scatters) continue;
    if (taken[row]) {
      reject(call, ": scatter_d[", i, "] is ", row,
             ", and so is an earlier index. Each row of D may be written only once.");
    }
    taken[row] = true;
  }
}

}  // namespace detail
TENON_END_NAMESPACE
