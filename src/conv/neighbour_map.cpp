#include "conv/map_state.hpp"
#include "conv/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A tile's list of taps must fit local memory.
constexpr index_t most_taps = 8192;

std::string to_string(const conv_geometry::sizes& sizes) {
  return message("(", sizes[0], ", ", sizes[1], ", ", sizes[2], ")");
}

conv_geometry::sizes checked_output_grid(const conv_call& call, const conv_geometry& geometry) {
  const auto check = [&](const char* name, const conv_geometry::sizes& sizes, index_t least,
                         index_t most) {
    for (const index_t size : sizes) {
      if (size < least || size > most)
        call.refuse("the ", name, " is ", to_string(sizes), ", but its sizes must be from ", least,
                    " to ", most, ".");
    }
  };
  constexpr index_t most = highest_value<std::int32_t>;
  const auto& [kernel, form, stride, padding, dilation, grid] = geometry;
  if (form < conv_form::submanifold || form > conv_form::transposed)
    call.refuse("the form's number is ", static_cast<int>(form), ", which names none.");
  check("kernel", kernel, 1, most_taps);
  if (kernel[0] * kernel[1] * kernel[2] > most_taps)
    call.refuse("the kernel is ", to_string(kernel), ", but may have at most ", most_taps,
                " taps.");
  check("dilation", dilation, 1, most);
  if (form == conv_form::submanifold) return grid;

  check("stride", stride, 1, most);
  check("padding", padding, 0, most);
  check("grid", grid, 1, most + 1);
  conv_geometry::sizes result{};
  for (int i = 0; i < 3; ++i) {
    const index_t room = grid[i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1;
    result[i] = form == conv_form::transposed
                    ? (grid[i] - 1) * stride[i] - 2 * padding[i] + kernel[i]
                : room < 0 ? 0
                           : room / stride[i] + 1;
  }
  check("output's grid", result, 1, most + 1);
  return result;
}

/// The result is on the device of the builder.
conv_sites connect(const queue& q, const queue& builder, matrix_view<const std::int32_t> coords,
                   const conv_geometry& geometry, const conv_geometry::sizes& output_grid) {
  if (coords.rows == 0) return connect_sites(builder, coords, geometry, output_grid);
  const index_t down = (coords.rows - 1) * coords.row_stride;
  const index_t across = (coords.cols - 1) * coords.col_stride;
  const index_t lowest = min<index_t>(0, down) + min<index_t>(0, across);
  const for_builder near(q, coords.data + lowest, std::abs(down) + std::abs(across) + 1);
  coords.data = near.data() - lowest;
  return connect_sites(builder, coords, geometry, output_grid);
}

}  // namespace

map_state::map_state(const queue& q, const matrix_view<const std::int32_t>& coords,
                     const conv_geometry& geometry)
    : home_(q),
      geometry_(geometry),
      coord_count_(coords.cols),
      // Tenon's own pool may have to free it on another stream, after a graph has ended.
      users_(q, device_of(q).has_allocator() ? stream_users::ordered_after::own_stream
                                             : stream_users::ordered_after::nothing) {
  conv_call call("tenon::neighbour_map", q);
  refuse_capture(device_of(q));
  output_grid_ = checked_output_grid(call, geometry);
  taps_ = static_cast<int>(geometry.kernel[0] * geometry.kernel[1] * geometry.kernel[2]);
  if (coords.cols != 3 && coords.cols != 4)
    call.refuse("coords is ", coords.rows, " x ", coords.cols,
                ", but must have 3 columns, or 4 with the batch number first.");
  call.integers("coords", coords);

  conv_sites found = connect(q, builder_for(q), coords, geometry, output_grid_);
  bring_from_builder(q, found.inputs, found.outputs);
  inputs_ = std::move(found.inputs);
  outputs_ = std::move(found.outputs);
  table_ = std::move(found.table);
  q.kind() == device_kind::cpu ? void(pairs(q, false)) : void(tiles(q, false));
}

matrix_view<const std::int32_t> map_state::coords(bool inverted) const {
  const site* const first = sites_of(inverted).data();
  return {first != nullptr ? first->at + (4 - coord_count_) : nullptr, rows(inverted), coord_count_,
          4, 1};
}

void map_state::use_on(const conv_call& call, const queue& q, function_ref<> work) {
  if (q.info().id != home_.info().id)
    call.refuse("the map is on ", home_.info().id, ", but the queue is on ", q.info().id, ".");
  if (q.kind() == device_kind::cpu) return work();
  const auto held = lock();
  work();
  users_.add(q, shared_from_this());
}

void map_state::prepare_for(const queue& q) {
  const auto held = lock();
  // A graph may be replayed on any stream.
  if (!making_ || (making_->stream() == device_of(q).identity() && !device_of(q).is_capturing()))
    return;
  making_->wait();
  making_.reset();
}

template <class Form, class Make>
const Form& map_state::made_once(const queue& q, std::optional<Form>& form, const Make& make) {
  const auto held = lock();
  if (!form) {
    // A form that a graph made would not exist until the first replay.
    const device& home = device_of(home_);
    const queue maker = home.is_capturing() ? queue(home.outside_capture()) : home_;
    form.emplace(make(maker));
    if (maker.kind() != device_kind::cpu) {
      users_.add_home(maker);
      users_.add(maker, nullptr);
      making_.emplace(maker);
    }
  }
  prepare_for(q);
  return *form;
}

const numbers& map_state::table(const queue& q, bool inverted) {
  if (inverted) {
    return made_once(q, inverted_table_, [&](const queue& maker) {
      prepare_for(maker);
      return reverse_table(builder_for(maker), table_, taps_, rows(true));
    });
  }
  prepare_for(q);
  return table_;
}

tap_tiles map_state::tiles(const queue& q, bool inverted) {
  const tile_form& form = made_once(q, directions_[inverted].tiles, [&](const queue& maker) {
    tile_form made = as_tiles(builder_for(maker), table(maker, inverted), taps_);
    bring_from_builder(maker, made.rows, made.used, made.sources);
    return made;
  });
  return {ceil_div(rows(inverted), tap_tiles::height), taps_, form.rows.data(), form.used.data(),
          form.sources.data()};
}

tap_pairs map_state::pairs(const queue& q, bool inverted) {
  const pair_form& form = made_once(q, directions_[inverted].pairs, [&](const queue& maker) {
    pair_form made = as_pairs(builder_for(maker), table(maker, inverted), taps_);
    bring_from_builder(maker, made.starts, made.rows, made.sources);
    return made;
  });
  return {static_cast<index_t>(form.rows.size()),
          ceil_div(rows(inverted), tap_pairs::run),
          taps_,
          form.starts.data(),
          form.rows.data(),
          form.sources.data()};
}

}  // namespace detail

neighbour_map::neighbour_map(const queue& q, const matrix_view<const std::int32_t>& coords,
                             const conv_geometry& geometry)
    : state_(std::make_shared<detail::map_state>(q, coords, geometry)) {}

index_t neighbour_map::inputs() const { return state_->rows(!is_inverted_); }
index_t neighbour_map::outputs() const { return state_->rows(is_inverted_); }
index_t neighbour_map::taps() const { return state_->taps(); }
index_t neighbour_map::pairs() const { return state_->pair_count(); }
matrix_view<const std::int32_t> neighbour_map::output_coords() const {
  return state_->coords(is_inverted_);
}
conv_geometry::sizes neighbour_map::output_grid() const { return state_->grid(is_inverted_); }

neighbour_map neighbour_map::inverted() const {
  neighbour_map other = *this;
  other.is_inverted_ = !is_inverted_;
  return other;
}

TENON_END_NAMESPACE
