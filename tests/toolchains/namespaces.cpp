// A double 8×8×4 kernel amid other headers' `detail` namespaces, before and after Tenon's.
#include <algorithm>
#include <functional>

namespace detail {
struct access;
struct fragment;
}  // namespace detail
namespace other::detail {}

#include <tenon/tenon.hpp>

namespace other::matrix::detail {}
using namespace std;
using namespace other;
using namespace other::matrix;
using namespace tenon;

struct kernel {
  double* p;

  TENON_DEVICE void operator()(work_group group) const {
    const sub_group sg = group.get_sub_group();
    joint_matrix<sub_group, double, use::a, 8, 4, layout::row_major> a;
    joint_matrix<sub_group, double, use::b, 4, 8, layout::col_major> b;
    joint_matrix<sub_group, double, use::accumulator, 8, 8> c;
    joint_matrix_load(sg, a, p, 4);
    joint_matrix_load(sg, b, p, 4);
    joint_matrix_fill(sg, c, 0);
    joint_matrix_mad(sg, c, a, b, c);
    joint_matrix_apply(sg, c, [](auto& x) { x += 1; });
    joint_matrix_apply(sg, c, [](auto& x, auto row, auto col) { x += row * col; });
    joint_matrix_store(sg, c, p, 8, layout::row_major);
  }
};

void run(const tenon::queue& q, double* p) { launch(q, grid{1}, kernel{p}); }
