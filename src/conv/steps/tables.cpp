// Which sites a convolution connects.
#include "conv/steps/output_sites.hpp"
#include "conv/steps/site_finder.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// All that the host must learn about a map, so that one wait is enough.
struct map_status {
  std::int64_t outputs;  ///< The last of the counts, where their scan leaves the total.
  std::int32_t has_duplicate, outside, too_far, unused;
};

struct read_site {
  matrix_view<const std::int32_t> coords;
  site* to;
  index_t grid[3];  ///< Zeros for no check.
  first_place outside;

  TENON_INLINE void operator()(index_t i) const {
    const index_t x = coords.cols - 3;
    const site own{{x == 0 ? 0 : coords(i, 0), coords(i, x), coords(i, x + 1), coords(i, x + 2)}};
    to[i] = own;
    for (int axis = 0; grid[0] != 0 && axis < 3; ++axis) {
      if (own.at[axis + 1] < 0 || own.at[axis + 1] >= grid[axis]) outside.report(i);
    }
  }
};

/// In a submanifold table, it also makes each centre tap read its own row alone.
struct find_first {
  site_set set;
  std::int32_t* firsts;
  std::int32_t* centres;  ///< That column of the table, or null.
  index_t taps;
  const map_status* status;
  flag_mailbox mailbox;

  TENON_INLINE void operator()(index_t row) const {
    if (row == 0) mailbox.send(status->has_duplicate != 0);
    const wide_site own = wide_site::of(set.members[row]);
    const auto first = static_cast<std::int32_t>(
        status->has_duplicate != 0 ? set.find(own, scramble(own.key())) : row);
    firsts[row] = first;
    if (first == row || centres == nullptr) return;
    centres[row * taps] = static_cast<std::int32_t>(row);
    atomic_max(centres + first * taps, static_cast<std::int32_t>(set.count) + first);
  }
};

/// A later row of a site is left to copy_first_row, and so is the centre of the first.
struct reverse_row {
  const std::int32_t *table, *firsts;
  int taps;
  index_t sources;
  std::int32_t* reversed;

  TENON_INLINE void operator()(index_t row) const {
    if (firsts != nullptr && firsts[row] != row) return;
    for_each_entry(table, row, taps, [&](index_t place) {
      const index_t source = table[place];
      if (source < sources)
        reversed[(source - row) * taps + place] = static_cast<std::int32_t>(row);
    });
  }
};

struct copy_first_row {
  const std::int32_t *table, *firsts;
  index_t taps, centre;
  std::int32_t* reversed;

  TENON_INLINE void operator()(index_t entry) const {
    const index_t row = entry / taps, tap = entry % taps;
    if (tap == centre) {
      reversed[entry] = table[entry];
    } else if (firsts[row] != row) {
      reversed[entry] = reversed[firsts[row] * taps + tap];
    }
  }
};

struct export_entry {
  const std::int32_t* table;
  index_t sources;
  std::int32_t* to;

  TENON_INLINE void operator()(index_t i) const {
    to[i] = static_cast<std::int32_t>(table[i] < sources ? table[i] : table[i] - sources);
  }
};

class site_connector {
 public:
  site_connector(const queue& q, const matrix_view<const std::int32_t>& coords,
                 const map_request& request)
      : queue_(q),
        request_(request),
        rows_(coords.rows),
        taps_(request.taps()),
        has_batch_(coords.cols == 4),
        counts_(q, (request.is_submanifold() ? 0 : rows_) + status_words),
        status_(reinterpret_cast<map_status*>(counts_.data() + counts_.size() - status_words)) {
    device_of(q).zero(status_, sizeof(map_status));
    found_.inputs = sites(q, rows_);
    const auto grid = request.checks_grid ? request.geometry.grid : conv_geometry::sizes{};
    for_each_index(
        q, rows_,
        read_site{coords, found_.inputs.data(), {grid[0], grid[1], grid[2]}, {&status_->outside}});
  }

  conv_sites connect() {
    request_.is_submanifold() ? find_submanifold() : find_outputs();
    return std::move(found_);
  }

 private:
  static constexpr index_t status_words = sizeof(map_status) / sizeof(std::int64_t);

  const site_set_memory& input_set() {
    if (!inputs_) inputs_.emplace(queue_, found_.inputs);
    return *inputs_;
  }

  void find_submanifold() {
    const site_set_memory& memory = input_set();
    const auto words = zeros<std::uint32_t>(queue_, index_t{1} << (memory.bits - 1));
    const site_filter filter{words.data(), memory.bits};
    for_each_index(queue_, rows_, insert_input{memory.set, filter, &status_->has_duplicate}, 4);
    const bool on_cpu = queue_.kind() == device_kind::cpu;
    const bool waits =
        on_cpu || request_.checks_grid || request_.duplicates == duplicate_rule::refused;
    const bool has_duplicates = waits && checked_status().has_duplicate != 0;

    const auto& kernel = request_.geometry.kernel;
    const auto& dilation = request_.geometry.dilation;
    const pooled_buffer<tap_offset> shifts(queue_, taps_);
    for_each_index(queue_, taps_,
                   find_offset{{kernel[0], kernel[1], kernel[2]},
                               {dilation[0], dilation[1], dilation[2]},
                               shifts.data()});
    const site_finder finder{memory.set, filter, shifts.data(), taps_};
    if (on_cpu) {
      found_.table = filled(queue_, rows_ * taps_, -1);
#ifdef TENON_CPU_PASS
      const bool mirrors = taps_ % 2 == 1 && !has_duplicates;
      for_each_index<cpu_launcher>(queue_, ceil_div(rows_, look_around::run),
                                   look_around{finder, rows_, mirrors, found_.table.data()},
                                   index_t{look_around::run} * taps_);
#endif
    } else {
      found_.table = numbers(queue_, rows_ * taps_);
      for_each_index(queue_, rows_ * taps_, look_at_tap{finder, found_.table.data()});
    }
    if (has_duplicates) find_firsts({});
#ifdef TENON_WITH_CUDA
    if (!waits && request_.duplicates == duplicate_rule::allowed && rows_ > 1)
      find_firsts(next_cuda_mailbox(queue_));
#endif
  }

  void find_outputs() {
    if (rows_ * taps_ >= highest_value<std::int32_t>)
      reject("tenon::neighbour_map: ", rows_, " sites have ", taps_,
             " taps each, but this form allows fewer than 2^31 in all.");
    if (request_.duplicates != duplicate_rule::absent) {
      for_each_index(queue_, rows_, insert_input{input_set().set, {}, &status_->has_duplicate}, 4);
    }
    const reach_rules rules{{{request_, 0}, {request_, 1}, {request_, 2}},
                            found_.inputs.data(),
                            taps_,
                            request_.batches ? 0 : -highest_value<index_t>,
                            request_.batches.value_or(highest_value<index_t>)};
    found_.table = filled(queue_, rows_ * taps_, -1);
    std::int32_t* const table = found_.table.data();
    {
      // Counting the pairs first would take a second wait.
      index_t most_pairs = rows_;
      for (const axis_rule& axis : rules.axes) most_pairs *= axis.most_outputs();
      const index_t capacity = min<index_t>(1 + most_pairs * 3 / 2, highest_value<std::int32_t>);
      const numbers slots = filled(queue_, capacity, site_set::empty);
      const auto insert_all = [&](auto batch) {
        const insert_outputs<decltype(batch)::value> step{
            {rules, slots.data(), capacity}, rows_, table, {&status_->too_far}};
        for_each_index(queue_, ceil_div(rows_, batch.value), step, batch.value * taps_);
      };
      queue_.kind() == device_kind::cpu ? insert_all(constant<32>{}) : insert_all(constant<1>{});
      for_each_index(queue_, rows_, link_pairs{slots.data(), table, taps_, counts_.data()}, taps_);
    }
    exclusive_scan(queue_, counts_.data(), rows_ + 1);
    const map_status status = checked_status();
    found_.outputs = sites(queue_, status.outputs);
    for_each_index(queue_, rows_,
                   number_outputs{rules, counts_.data(), table, found_.outputs.data()}, taps_);
    for_each_index(queue_, rows_, follow_links{table, taps_}, taps_);
    if (status.has_duplicate != 0) find_firsts({});
  }

  /// Without a mailbox, the host knows that there are duplicates.
  void find_firsts(const flag_mailbox& mailbox) {
    found_.has_duplicates = mailbox.word != nullptr ? late_flag(mailbox) : late_flag(true);
    found_.firsts = numbers(queue_, rows_);
    const bool has_centres = request_.is_submanifold() && found_.table.size() != 0;
    for_each_index(queue_, rows_,
                   find_first{input_set().set, found_.firsts.data(),
                              has_centres ? found_.table.data() + request_.centre() : nullptr,
                              taps_, status_, mailbox},
                   4);
  }

  map_status checked_status() {
    const map_status status = read_back(queue_, status_);
    if (const auto row = first_place::in(status.outside)) {
      const auto& grid = request_.geometry.grid;
      refuse(*row, ", in row ", *row, ", lies outside the grid (", grid[0], ", ", grid[1], ", ",
             grid[2], "). Move the sites to start at 0, or leave the grid out.");
    }
    if (const auto row = first_place::in(status.too_far))
      refuse(*row, " reaches an output beyond int32.");
    if (status.has_duplicate != 0 && request_.duplicates == duplicate_rule::refused) {
      find_firsts({});
      const std::vector<std::int32_t> firsts = found_.firsts.to_host();
      std::int32_t row = 0;
      while (firsts[row] == row) ++row;
      refuse(row, " is a duplicate, in rows ", firsts[row], " and ", row,
             ". Merge their features, or allow duplicates.");
    }
    return status;
  }

  template <class... Parts>
  [[noreturn]] void refuse(index_t row, const Parts&... parts) const {
    const site own = read_back(queue_, found_.inputs.data() + row);
    reject("tenon::neighbour_map: the site (", has_batch_ ? message(own.at[0], ", ") : "",
           own.at[1], ", ", own.at[2], ", ", own.at[3], ")", parts...);
  }

  const queue& queue_;
  const map_request& request_;
  index_t rows_;
  int taps_;
  bool has_batch_;
  offsets counts_;
  map_status* status_;
  std::optional<site_set_memory> inputs_;
  conv_sites found_;
};

}  // namespace

conv_sites connect_sites(const queue& q, const matrix_view<const std::int32_t>& coords,
                         const map_request& request) {
  return site_connector(q, coords, request).connect();
}

numbers reverse_table(const queue& q, const conv_sites& found, const map_request& request,
                      index_t rows) {
  const int taps = request.taps();
  const std::int32_t *const table = found.table.data(), *const firsts = found.firsts.data();
  numbers reversed = filled(q, rows * taps, -1);
  for_each_index(q, static_cast<index_t>(found.inputs.size()),
                 reverse_row{table, firsts, taps, rows, reversed.data()}, taps);
  if (request.is_submanifold() && firsts != nullptr)
    for_each_index(q, rows * taps,
                   copy_first_row{table, firsts, taps, request.centre(), reversed.data()});
  return reversed;
}

void export_table(const queue& q, const numbers& table, index_t sources, std::int32_t* to) {
  for_each_index(q, static_cast<index_t>(table.size()), export_entry{table.data(), sources, to});
}

}  // namespace detail
TENON_END_NAMESPACE
