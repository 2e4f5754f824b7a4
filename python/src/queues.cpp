#include "queues.hpp"

#include <nanobind/stl/optional.h>

#include <atomic>

namespace tenon::python {
namespace {

std::atomic<int> chosen_threads = 0;

/// The default is looked up on each call, since the process may have been pinned or forked.
queue open_cpu(const array& model) {
  queue q("cpu", {.threads = chosen_threads});
  if (chosen_threads != 0) return q;
  const auto limit = nb::cast<std::optional<int>>(model.library.attr("thread_limit")());
  return limit && *limit < q.info().compute_units ? queue("cpu", {.threads = *limit}) : q;
}

}  // namespace

void set_num_threads(int count) {
  const queue checked("cpu", {.threads = count});
  chosen_threads = count;
}

int get_num_threads() { return queue("cpu", {.threads = chosen_threads}).info().compute_units; }

void run_beside(const array& model, double terms, detail::function_ref<const queue&> work) {
  if (model.device == on_cpu) {
    // Looking up the threads takes as long as a product that needs only one.
    static const queue alone("cpu", {.threads = 1});
    const queue q = terms <= 32 * 32 * 32 ? alone : open_cpu(model);
    const nb::gil_scoped_release unlocked;
    return work(q);
  }
  const auto stream =
      nb::cast<std::optional<std::uintptr_t>>(model.library.attr("stream")(model.device));
  const nb::gil_scoped_release unlocked;
  const queue q(device_name(model.device), {.stream = reinterpret_cast<void*>(stream.value_or(0))});
  work(q);
  if (!stream) q.wait();
}

}  // namespace tenon::python
