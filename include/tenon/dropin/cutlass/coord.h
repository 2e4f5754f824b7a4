// Positions and extents.
#pragma once

namespace cutlass {

template <int Rank, class Index = int>
struct Coord {
  Index idx[Rank] = {};

  constexpr Index& operator[](int mode) { return idx[mode]; }
  constexpr const Index& operator[](int mode) const { return idx[mode]; }
};

template <class Index, class... More>
constexpr Coord<1 + sizeof...(More), Index> make_Coord(Index first, More... more) {
  return {{first, more...}};
}

struct MatrixCoord : Coord<2> {
  constexpr MatrixCoord() = default;
  constexpr MatrixCoord(const Coord<2>& coord) : Coord<2>(coord) {}
  constexpr MatrixCoord(int row, int column) : Coord<2>{{row, column}} {}

  constexpr int row() const { return idx[0]; }
  constexpr int column() const { return idx[1]; }
};

namespace gemm {

struct GemmCoord : Coord<3> {
  constexpr GemmCoord() = default;
  constexpr GemmCoord(int m, int n, int k) : Coord<3>{{m, n, k}} {}

  constexpr int m() const { return idx[0]; }
  constexpr int n() const { return idx[1]; }
  constexpr int k() const { return idx[2]; }
};

}  // namespace gemm
}  // namespace cutlass
