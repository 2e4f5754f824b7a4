// Checking weights, and packing them as codes.
#include <algorithm>

#include "gemm/call.hpp"
#include "gemm/packed_state.hpp"
#include "gemm/problem.hpp"
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/block/either.hpp"
#include "tenon/quantized.hpp"

TENON_BEGIN_NAMESPACE
namespace {

using detail::code_matrix;
constexpr int panel_cols = code_matrix::panel_cols;
constexpr const char* quantized_name = "tenon::quantized_matrix";

template <class... Parts>
[[noreturn]] void refuse_weights(const Parts&... parts) {
  detail::reject(quantized_name, ": ", parts...);
}

template <class Byte, class Float>
void check_parts(const queue& q, const basic_quantized_parts<Byte, Float>& parts,
                 const code_matrix& all) {
  const auto check = [&](const char* name, const any_const_view& view, index_t rows) {
    if (view.rows != rows || view.cols != all.cols) {
      refuse_weights(name, " is ", detail::shape_of(view), ", but ", all.rows, " x ", all.cols,
                     " weights in these groups need ", rows, " x ", all.cols, ".");
    }
    detail::check_input_memory(quantized_name, q, name, view);
  };
  check("codes", parts.codes, all.rows);
  check("scales", parts.scales, all.group_count());
  check("zero_points", parts.zero_points, all.group_count());
}

/// The bytes of each part, in their order.
struct code_memory {
  std::size_t table, words, groups;

  std::size_t total() const { return table + words + groups; }
};

code_memory memory_of(const code_matrix& all) {
  using detail::checked_bytes;
  return {sizeof(float) << all.bits,
          checked_bytes(checked_bytes(all.panel_count(), all.line_count()), 4 * panel_cols),
          checked_bytes(all.panel_count() * all.group_count(), sizeof(code_matrix::panel_scales))};
}

/// Makes a matrix's state, and fills it one column of one group at a time.
class code_writer {
 public:
  code_writer(const queue& q, const char* name, const any_const_view& source,
              const weight_format& format, int group_size)
      : state_(std::make_shared<detail::packed_state>(q)), queue_(q) {
    if (q.kind() != device_kind::cpu) {
      throw error(error_kind::unavailable,
                  detail::message(quantized_name,
                                  ": only a CPU multiplies quantized weights, and "
                                  "the queue is on ",
                                  q.info().id, "."));
    }
    if (group_size != 32 && group_size != 64 && group_size != 128 && group_size != whole_column)
      refuse_weights("group_size is ", group_size, ", but must be 32, 64, 128 or a whole column.");
    detail::check_input_memory(quantized_name, q, name, source);
    state_->device = q.info().id;
    state_->shape = {nullptr, matrix_type::fp32, source.rows, source.cols, 0, 0};
    state_->matrix.first = detail::without_const(state_->shape);
    codes_ = {source.rows, source.cols, format.bits,
              group_size == whole_column ? code_matrix::longest_group : group_size};
    allocate(format);
  }

  const code_matrix& shape() const { return codes_; }

  /// Calls describe(first, count, col) for each column of each group, which gives its group_scale,
  /// and then code_of(row, col, that) for each of its elements.
  template <class Describe, class CodeOf>
  std::shared_ptr<const detail::packed_state> fill(Describe describe, CodeOf code_of) {
    const index_t groups = codes_.group_count();
    const index_t jobs = codes_.panel_count() * groups;
    const auto threads = std::min<index_t>(queue_.info().compute_units, 1 + jobs / 16);
    detail::share_out(static_cast<int>(threads), jobs, [&](int /*thread*/, index_t job) {
      const index_t first = job % groups * codes_.group_size;
      const index_t count = std::min(codes_.group_size, codes_.rows - first);
      for (int own = 0; own < panel_cols; ++own) {
        const index_t place = job / groups * panel_cols + own;
        const index_t col = std::min(place, codes_.cols - 1);
        const group_scale shared = describe(first, count, col);
        if (!std::isfinite(shared.scale))
          refuse_weights("scales[", job % groups, ", ", col, "] is ", shared.scale,
                         ", but must be finite.");
        groups_[job].scales[own] = shared.scale;
        groups_[job].zero_points[own] =
            checked("zero_points", job % groups, col, shared.zero_point);
        for (index_t row = first; row < first + count; ++row) {
          words_[codes_.word_at(row, place)] |=
              std::uint32_t{checked("codes", row, col, code_of(row, col, shared))}
              << code_matrix::shift_of(codes_.bits, static_cast<int>(row % 8));
        }
      }
    });
    state_->codes = codes_;
    return state_;
  }

 private:
  void allocate(const weight_format& format) {
    const code_memory bytes = memory_of(codes_);
    std::byte* const memory = state_->memory.emplace(queue_, bytes.total()).data();
    std::fill_n(memory, bytes.table + bytes.words, std::byte{});
    auto* const table = reinterpret_cast<float*>(memory);
    codes_.table = table;
    codes_.words = words_ = reinterpret_cast<std::uint32_t*>(memory + bytes.table);
    codes_.groups = groups_ =
        reinterpret_cast<code_matrix::panel_scales*>(memory + bytes.table + bytes.words);
    for (int code = 0; code < 1 << format.bits; ++code) {
      table[code] = format.decode(code);
      codes_.is_integer &= table[code] == static_cast<float>(code);
    }
  }

  std::uint8_t checked(const char* name, index_t row, index_t col, int code) const {
    if (code < 0 || code >= 1 << codes_.bits) {
      refuse_weights(name, "[", row, ", ", col, "] is ", code, ", but ", codes_.bits,
                     " bits hold 0 to ", (1 << codes_.bits) - 1, ".");
    }
    return static_cast<std::uint8_t>(code);
  }

  std::shared_ptr<detail::packed_state> state_;
  const queue& queue_;
  code_matrix codes_;
  std::uint32_t* words_ = nullptr;
  code_matrix::panel_scales* groups_ = nullptr;
};

template <class T>
auto quantize(code_writer& writer, matrix_view<const T> weights, const weight_format& format) {
  return writer.fill(
      [&](index_t first, index_t count, index_t col) {
        float least = 0, most = 0;
        for (index_t row = first; row < first + count; ++row) {
          const auto value = convert<float>(weights(row, col));
          if (!std::isfinite(value)) {
            refuse_weights("weights[", row, ", ", col, "] is ", convert<double>(weights(row, col)),
                           ", but must be finite in f32.");
          }
          least = std::min(least, value);
          most = std::max(most, value);
        }
        return format.fit(least, most);
      },
      [&](index_t row, index_t col, const group_scale& shared) {
        const auto value = convert<float>(weights(row, col));
        return format.encode((shared.scale == 0 ? 0 : value / shared.scale) +
                             static_cast<float>(shared.zero_point));
      });
}

std::shared_ptr<const detail::packed_state> from_weights(const queue& q,
                                                         const any_const_view& weights,
                                                         const weight_format& format,
                                                         int group_size) {
  detail::check_input_type(quantized_name, "weights", weights.type);
  if (size_of(weights.type) == 1)
    refuse_weights("weights is ", name_of(weights.type), ", but must be f64, f32, bf16 or f16.");
  code_writer writer(q, "weights", weights, format, group_size);
  std::shared_ptr<const detail::packed_state> made;
  detail::with_type<double, float, bfloat16, half>(weights.type, [&]<class T>(detail::type_tag<T>) {
    made = quantize(writer, weights.as<const T>(), format);
  });
  return made;
}

std::shared_ptr<const detail::packed_state> from_parts(const queue& q,
                                                       const const_quantized_parts& parts,
                                                       const weight_format& format,
                                                       int group_size) {
  code_writer writer(q, "codes", parts.codes, format, group_size);
  check_parts(q, parts, writer.shape());
  return writer.fill(
      [&](index_t first, index_t /*count*/, index_t col) {
        const index_t group = first / writer.shape().group_size;
        return group_scale{parts.scales(group, col), parts.zero_points(group, col)};
      },
      [&](index_t row, index_t col, const group_scale& /*shared*/) -> int {
        return parts.codes(row, col);
      });
}

}  // namespace

quantized_matrix::quantized_matrix(const queue& q, const any_const_view& weights,
                                   const weight_format& format, int group_size)
    : packed_matrix(from_weights(q, weights, format, group_size)) {}

quantized_matrix::quantized_matrix(const queue& q, const const_quantized_parts& parts,
                                   const weight_format& format, int group_size)
    : packed_matrix(from_parts(q, parts, format, group_size)) {}

quantized_matrix quantized_matrix::with_rounded_activations() const {
  if (!state().codes.is_integer)
    refuse_weights("activations can be rounded only for a format whose codes are its values.");
  const auto twin = std::make_shared<detail::packed_state>(queue("cpu"));
  twin->device = state().device;
  twin->shape = state().shape;
  twin->matrix = state().matrix;
  twin->codes = state().codes;
  twin->codes.rounds_activations = true;
  twin->owner = state().shared_from_this();
  return quantized_matrix(twin);
}

int quantized_matrix::bits() const { return state().codes.bits; }

int quantized_matrix::group_size() const {
  const index_t size = state().codes.group_size;
  return size == code_matrix::longest_group ? whole_column : static_cast<int>(size);
}

bool quantized_matrix::rounds_activations() const { return state().codes.rounds_activations; }
index_t quantized_matrix::group_count() const { return state().codes.group_count(); }
std::size_t quantized_matrix::bytes() const { return memory_of(state().codes).total(); }

void quantized_matrix::copy_to(const quantized_parts& parts) const {
  const code_matrix& all = state().codes;
  check_parts(queue("cpu"), parts, all);
  for (index_t row = 0; row < all.rows; ++row) {
    for (index_t col = 0; col < all.cols; ++col)
      parts.codes(row, col) = static_cast<std::uint8_t>(all.code(row, col));
  }
  for (index_t group = 0; group < all.group_count(); ++group) {
    for (index_t col = 0; col < all.cols; ++col) {
      const auto& shared = all.groups[all.group_at(group * all.group_size, col)];
      parts.scales(group, col) = shared.scales[col % panel_cols];
      parts.zero_points(group, col) = shared.zero_points[col % panel_cols];
    }
  }
}

const code_matrix& quantized_matrix::codes_on(const queue& q) const {
  if (q.info().id != state().device) {
    detail::reject(quantized_name, "::view: it is on ", state().device, ", but was asked for on ",
                   q.info().id, ".");
  }
  return state().codes;
}

TENON_END_NAMESPACE
