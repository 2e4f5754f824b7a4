// The passes that a peer needs before it can multiply, each near the copy bandwidth.
#pragma once

#include <cstdint>

#include "tenon/backend/queue.hpp"
#include "tenon/core/matrix_view.hpp"

namespace tenon::bench {

/// Row i of `to` becomes row rows[i] of `from`. Both are row-major, with rows of whole 16 bytes.
void gather_rows(const queue& q, const any_const_view& from, const std::int32_t* rows,
                 index_t count, void* to);

/// Between row-major matrices of one size and type, with any strides.
void copy_rows(const queue& q, const any_const_view& from, const any_view& to);

/// Writes the transpose of a row-major matrix of bytes, to rows whose stride divides by 16.
void transpose_bytes(const queue& q, const any_const_view& from, const any_view& to);

}  // namespace tenon::bench
