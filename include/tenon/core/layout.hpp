#pragma once

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE

/// A tile's place in d = a·b + c.
enum class use : int { a, b, accumulator };

/// How a tile lies in memory. `ext_intel_packed` interleaves as many rows as fill 32 bits.
enum class layout : int { row_major, col_major, ext_intel_packed, dynamic };

TENON_END_NAMESPACE
