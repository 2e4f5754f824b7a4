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

map_request checked_request(const conv_call& call, const conv_geometry& geometry,
                            const map_options& options, bool are_distinct) {
  using sizes = conv_geometry::sizes;
  const auto check = [&](const char* name, const sizes& all, index_t least, index_t most) {
    for (const index_t size : all) {
      if (size < least || size > most)
        call.refuse("the ", name, " is ", to_string(all), ", but its sizes must be from ", least,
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
  check("stride", stride, 1, most);
  check("padding", padding, 0, most);
  const bool has_grid = grid != sizes{};
  if (has_grid) check("grid", grid, 1, most + 1);

  const duplicate_rule duplicates = are_distinct                ? duplicate_rule::absent
                                    : options.allows_duplicates ? duplicate_rule::allowed
                                                                : duplicate_rule::refused;
  map_request request{geometry, duplicates, has_grid && !options.crop, grid, std::nullopt};
  if (request.is_submanifold()) {
    if (stride != sizes{1, 1, 1} || padding != sizes{} || options.crop)
      call.refuse(
          "a submanifold map takes no stride, padding or crop, since its outputs are its inputs. "
          "Take the regular form.");
    return request;
  }
  if (options.crop) {
    request.batches = options.crop->batches;
    request.output_grid = options.crop->grid;
  } else if (has_grid) {
    for (int i = 0; i < 3; ++i) {
      const index_t span = dilation[i] * (kernel[i] - 1) + 1;
      const index_t room = grid[i] + 2 * padding[i] - span;
      request.output_grid[i] = form == conv_form::transposed
                                   ? (grid[i] - 1) * stride[i] - 2 * padding[i] + span
                               : room < 0 ? 0
                                          : room / stride[i] + 1;
    }
  }
  if (options.crop || has_grid) check("output's grid", request.output_grid, 1, most + 1);
  return request;
}

}  // namespace

map_state::map_state(const queue& q, const matrix_view<const std::int32_t>& coords,
                     const conv_geometry& geometry, const map_options& options, bool are_distinct)
    : home_(q),
      coord_count_(coords.cols),
      // Tenon's own pool may have to free it on another stream, after a graph has ended.
      users_(q, device_of(q).has_allocator() ? stream_users::ordered_after::own_stream
                                             : stream_users::ordered_after::nothing) {
  conv_call call("tenon::neighbour_map", q);
  refuse_capture(device_of(q));
  request_ = checked_request(call, geometry, options, are_distinct);
  if (coords.cols != 3 && coords.cols != 4)
    call.refuse("coords is ", coords.rows, " x ", coords.cols,
                ", but must have 3 columns, or 4 with the batch number first.");
  call.integers("coords", coords);
  if (options.allows_duplicates) {
    call.needs_cpu_or_cuda();
    if (coords.rows >= 1 << 30)
      call.refuse("coords has ", coords.rows, " rows, but with duplicates needs fewer than 2^30.");
  }

  const matrix_for_builder near(q, coords);
  found_ = connect_sites(builder_for(q), near.view().as<const std::int32_t>(), request_);
  bring_from_builder(q, found_.inputs, found_.outputs);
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

bool map_state::has_distinct_rows(bool inverted) {
  const auto held = lock();
  return !leads_to_inputs(inverted) || !found_.has_duplicates.peek().value_or(true);
}

const numbers& map_state::table(const queue& q, bool inverted) {
  if (inverted != is_submanifold()) {
    prepare_for(q);
    return found_.table;
  }
  return made_once(q, directions_[inverted].table, [&](const queue& maker) {
    prepare_for(maker);
    // The sites may have left the builder, but the step reads only their number.
    return reverse_table(builder_for(maker), found_, request_, rows(inverted));
  });
}

site_groups map_state::groups(const queue& q, bool inverted) {
  prepare_for(q);
  // If the flag is still on its way, the groups serve all the same, and give the same bits.
  if (has_distinct_rows(!inverted)) return {};
  const key_groups& made = made_once(q, groups_, [&](const queue& maker) {
    prepare_for(maker);
    numbers keys(maker, found_.firsts.size());
    maker.copy(keys.data(), found_.firsts.data(), keys.size());
    return group_by_key(maker, std::move(keys), rows(true));
  });
  return {made.order.data(), made.starts.data(), rows(true)};
}

tap_tiles map_state::tiles(const queue& q, bool inverted) {
  const tile_form& form = made_once(q, directions_[inverted].tiles, [&](const queue& maker) {
    tile_form made = as_tiles(builder_for(maker), table(maker, inverted), taps());
    bring_from_builder(maker, made.rows, made.used, made.sources);
    return made;
  });
  return {ceil_div(rows(inverted), tap_tiles::height), taps(), form.rows.data(), form.used.data(),
          form.sources.data()};
}

tap_pairs map_state::pairs(const queue& q, bool inverted) {
  const pair_form& form = made_once(q, directions_[inverted].pairs, [&](const queue& maker) {
    const bool has_table = leads_to_inputs(inverted) || directions_[inverted].table;
    pair_form made = has_table ? as_pairs(builder_for(maker), table(maker, inverted), taps())
                               : as_reversed_pairs(builder_for(maker), found_, taps());
    bring_from_builder(maker, made.starts, made.rows, made.sources);
    return made;
  });
  return {static_cast<index_t>(form.rows.size()),
          ceil_div(rows(inverted), form.run),
          form.run,
          taps(),
          form.starts.data(),
          form.rows.data(),
          form.sources.data()};
}

}  // namespace detail

neighbour_map::neighbour_map(const queue& q, const matrix_view<const std::int32_t>& coords,
                             const conv_geometry& geometry, const map_options& options)
    : state_(std::make_shared<detail::map_state>(q, coords, geometry, options, false)) {}

neighbour_map neighbour_map::next(const queue& q, const conv_geometry& geometry,
                                  const map_options& options) const {
  std::shared_ptr<detail::map_state> made;
  state_->use_on(detail::conv_call("tenon::neighbour_map", q), q, [&] {
    state_->prepare_for(q);
    made = std::make_shared<detail::map_state>(q, output_coords(), geometry, options,
                                               state_->has_distinct_rows(is_inverted_));
  });
  return neighbour_map(std::move(made));
}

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
