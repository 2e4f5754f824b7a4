// The first call is compared with the plain formulas, and the later ones with its bits.
#include <array>

#include "attention/cases.hpp"
#include "soak/soak.hpp"

namespace tenon::test {

int soak_attention(const queue& q, std::uint32_t number, int repeats) {
  constexpr std::array types{matrix_type::bf16, matrix_type::fp16, matrix_type::bf16,
                             matrix_type::fp32};
  const attention_case one(q, types.at(number % 4), 10000 + number,
                           {.tokens = q.kind() == device_kind::cpu ? 100 : 500});
  one.run(q);
  one.check();
  const auto first = one.result_bytes();
  for (int i = 0; i < repeats; ++i) {
    one.run(q);
    // Between two looks, the calls follow one another without a wait.
    if (i % 4 == 3) {
      EXPECT_TRUE(one.result_bytes() == first) << "attention " << number;
    }
  }
  q.wait();
  return repeats + 1;
}

}  // namespace tenon::test
