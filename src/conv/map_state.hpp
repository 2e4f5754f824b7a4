// What a neighbour_map holds. Each form of its table is made when it is first needed.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "conv/checks.hpp"
#include "conv/steps/steps.hpp"
#include "runtime/stream_users.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

class map_state : public std::enable_shared_from_this<map_state> {
 public:
  /// With `are_distinct`, the caller knows that no two rows are equal.
  map_state(const queue& q, const matrix_view<const std::int32_t>& coords,
            const conv_geometry& geometry, const map_options& options, bool are_distinct);
  map_state(const map_state&) = delete;
  map_state& operator=(const map_state&) = delete;

  int taps() const { return request_.taps(); }
  /// The results of the map, or of its inverse.
  index_t rows(bool inverted) const { return static_cast<index_t>(sites_of(inverted).size()); }
  matrix_view<const std::int32_t> coords(bool inverted) const;
  conv_geometry::sizes grid(bool inverted) const {
    return inverted ? request_.geometry.grid : request_.output_grid;
  }
  /// Whether the inverse is the map itself, with its taps in reverse order.
  bool is_symmetric() const { return request_.is_submanifold() && taps() % 2 == 1; }
  bool is_submanifold() const { return request_.is_submanifold(); }
  /// Whether the results of the map, or of its inverse, are known to be at distinct sites.
  bool has_distinct_rows(bool inverted);

  /// Calls work() with the right to ask for the forms below, and to give them to the queue.
  void use_on(const conv_call& call, const queue& q, function_ref<> work);

  /// Makes the sites, and the forms so far, safe to read for the queue's next work.
  void prepare_for(const queue& q);

  // Each is ready for the queue's next work.
  const numbers& table(const queue& q, bool inverted);
  tap_tiles tiles(const queue& q, bool inverted);
  tap_pairs pairs(const queue& q, bool inverted);
  /// Those of the table's sources.
  site_groups groups(const queue& q, bool inverted);

  index_t pair_count() { return pairs(home_, false).count; }

 private:
  struct direction {
    std::optional<numbers> table;  ///< Unless it is found_.table.
    std::optional<tile_form> tiles;
    std::optional<pair_form> pairs;
  };

  bool leads_to_inputs(bool inverted) const { return inverted || is_submanifold(); }
  const sites& sites_of(bool inverted) const {
    return leads_to_inputs(inverted) ? found_.inputs : found_.outputs;
  }
  /// Holds the right to make a form.
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }
  /// make(queue) gives the form, on that queue's device.
  template <class Form, class Make>
  const Form& made_once(const queue& q, std::optional<Form>& form, const Make& make);

  queue home_;
  map_request request_;
  index_t coord_count_;
  conv_sites found_;
  std::optional<key_groups> groups_;
  direction directions_[2];
  std::recursive_mutex mutex_;
  /// The making of the latest form, until it is known to be complete.
  std::optional<queued_work> making_;
  stream_users users_;
};

}  // namespace detail
TENON_END_NAMESPACE
