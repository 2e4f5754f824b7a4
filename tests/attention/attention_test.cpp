// These also run under the sanitizers, on Arm and on SYCL. The Python tests have PyTorch's rules.
#include "attention/cases.hpp"
#include "support/device.hpp"
#include "support/errors.hpp"

namespace tenon::test {
namespace {

void check_random_calls(matrix_type type) {
  const queue& q = test_queue();
  const bool on_gpu = q.kind() == device_kind::cuda;
  const attention_limits limits{.tokens = on_gpu ? 400 : 220,
                                .width = q.kind() == device_kind::sycl ? 32 : 256};
#ifdef TENON_TEST_SANITIZED
  const std::uint32_t rounds = 8;
#else
  const std::uint32_t rounds = on_gpu ? 80 : 24;
#endif
  for (std::uint32_t round = 0; round < rounds; ++round) {
    const attention_case one(q, type, 1000 * static_cast<std::uint32_t>(type) + round, limits);
    one.run(q);
    one.check();
    const auto first = one.result_bytes();
    one.run(q.kind() == device_kind::cpu ? queue("cpu", {.threads = 3}) : q);
    ASSERT_TRUE(one.result_bytes() == first) << "round " << round << " changed its bits";
  }
}

TEST(attention, bf16) { check_random_calls(matrix_type::bf16); }
TEST(attention, f16) { check_random_calls(matrix_type::fp16); }
TEST(attention, f32) { check_random_calls(matrix_type::fp32); }

TEST(attention, f64) {
  if (test_queue().kind() == device_kind::cpu) return check_random_calls(matrix_type::fp64);
  EXPECT_TRUE(
      fails_with("f64", [] { check_random_calls(matrix_type::fp64); }, error_kind::unavailable));
}

// With many keys and few heads, the keys are split. One thread runs all the parts in one pass.
TEST(attention, long_heads_have_the_same_bits_on_any_threads) {
  if (test_queue().kind() != device_kind::cpu) GTEST_SKIP() << "Only a CPU has threads.";
  for (std::uint32_t round = 0; round < 12; ++round) {
    const attention_case one(test_queue(), matrix_type::fp32, round, {.tokens = 900, .width = 4});
    one.run(queue("cpu", {.threads = 1}));
    one.check();
    const auto first = one.result_bytes();
    one.run(queue("cpu", {.threads = 3}));
    ASSERT_TRUE(one.result_bytes() == first) << "round " << round << " changed its bits";
  }
}

TEST(attention, refuses_bad_calls) {
  const queue& q = test_queue();
  buffer<float> memory(q, 4096);
  const any_tensor x{memory.data(), matrix_type::fp32, tensor_layout::dense(1, 2, 6, 8)};
  const any_tensor out{memory.data() + 2048, matrix_type::fp32, x};
  const auto resized = [&](int axis, index_t size) {
    any_tensor other = x;
    other.sizes[axis] = size;
    return other;
  };
  const auto refuses = [&](const char* words, const attention_operands& operands,
                           const any_tensor& to, const attention_options& options = {}) {
    return fails_with(words, [&] { attention(q, operands, to, options); });
  };
  EXPECT_TRUE(refuses("k is (1, 2, 6, 4)", {x, resized(3, 4), x}, out));
  EXPECT_TRUE(refuses("same heads and tokens", {x, x, resized(2, 5)}, out));
  EXPECT_TRUE(refuses("multiple", {x, resized(1, 3), resized(1, 3)}, out));
  EXPECT_TRUE(refuses("more than 256", {x, x, resized(3, 257)}, out));
  EXPECT_TRUE(refuses("out is (1, 2, 6, 8), but must be (1, 2, 6, 4)", {x, x, resized(3, 4)}, out));
  EXPECT_TRUE(refuses("out overlaps q", {x, x, x}, x));
  EXPECT_TRUE(refuses("does not broadcast", {x, x, x}, out, {.mask = x}));
  EXPECT_TRUE(refuses("not finite", {x, x, x}, out, {.scale = NAN}));

  const buffer<std::int32_t> good(q, std::vector{0, 2, 6});
  const auto refuses_offsets = [&](const char* words, const std::vector<std::int32_t>& values) {
    const buffer<std::int32_t> bad(q, values);
    return refuses(words, {x, x, x}, out,
                   {.sequences = packed_sequences{2, good.data(), bad.data()}});
  };
  EXPECT_TRUE(refuses_offsets("key_offsets start at 1", {1, 2, 6}));
  EXPECT_TRUE(refuses_offsets("key_offsets fall from 7 to 6 at entry 2", {0, 7, 6}));
  EXPECT_TRUE(refuses_offsets("key_offsets end at 9, but there are 6", {0, 2, 9}));
}

}  // namespace
}  // namespace tenon::test
