#pragma once

namespace tenon {

/// A tile's place in d = a·b + c.
enum class use : int { a, b, accumulator };

/// How a tile lies in memory. `ext_intel_packed` interleaves as many rows as fill 32 bits.
enum class layout : int { row_major, col_major, ext_intel_packed, dynamic };

}  // namespace tenon
