#include "runtime/cpu_features.hpp"

#include <array>
#include <string>
#include <string_view>

#include "runtime/environment.hpp"
#include "tenon/backend/cpu/amx.hpp"
#include "tenon/core/message.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

namespace {

enum feature : unsigned {
  avx2 = 1U << 0,  // With FMA and F16C.
  avx_vnni = 1U << 1,
  avx512 = 1U << 2,  // F, BW, DQ and VL.
  avx512_vnni = 1U << 3,
  avx512_bf16 = 1U << 4,
  amx = 1U << 5,
  neon = 1U << 6,
  neon_dot = 1U << 7,
  neon_matrix = 1U << 8,
};

constexpr unsigned all_avx512 = avx2 | avx512 | avx512_vnni | avx512_bf16;

struct requirement {
  architecture arch;
  unsigned features;
};

/// Best first.
constexpr std::array<requirement, 10> requirements{{
    {architecture::amx, all_avx512 | amx},
    {architecture::avx512_bf16, all_avx512},
    {architecture::avx512_vnni, avx2 | avx512 | avx512_vnni},
    {architecture::avx512, avx2 | avx512},
    {architecture::avx2_vnni, avx2 | avx_vnni},
    {architecture::avx2, avx2},
    {architecture::neon_matrix, neon | neon_dot | neon_matrix},
    {architecture::neon_dot, neon | neon_dot},
    {architecture::neon, neon},
    {architecture::portable, 0},
}};

struct cap {
  std::string_view name;
  unsigned features;
};

constexpr std::array<cap, 13> caps{{
    {"portable", 0},
    {"avx2_base", avx2},
    {"avx2_vnni", avx2 | avx_vnni},
    {"avx2", avx2 | avx_vnni},
    {"avx512_base", avx2 | avx_vnni | avx512},
    {"avx512_vnni", avx2 | avx_vnni | avx512 | avx512_vnni},
    {"avx512_bf16", avx_vnni | all_avx512},
    {"avx512", avx_vnni | all_avx512},
    {"amx", avx_vnni | all_avx512 | amx},
    {"neon_base", neon},
    {"neon_dot", neon | neon_dot},
    {"neon_matrix", neon | neon_dot | neon_matrix},
    {"neon", neon | neon_dot | neon_matrix},
}};

unsigned allowed_features() {
  const auto wanted = read_environment("TENON_ISA");
  if (!wanted) return ~0U;
  std::string names;
  for (const cap& entry : caps) {
    if (entry.name == *wanted) return entry.features;
    names += message(names.empty() ? "" : ", ", entry.name);
  }
  reject("tenon: TENON_ISA is \"", *wanted, "\", but must be one of ", names, ".");
}

#if defined(__x86_64__)

struct cpuid_leaf {
  cpuid_leaf(unsigned leaf, unsigned subleaf) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

constexpr bool has_bits(unsigned value, std::initializer_list<int> bits) {
  for (const int bit : bits) {
    if ((value >> bit & 1U) == 0) return false;
  }
  return true;
}

/// The bit numbers are those of CPUID and XCR0 in Intel's manual. Instructions count only if the
/// operating system saves their registers.
unsigned detect_features() {
  const cpuid_leaf basic(1, 0);
  if (!has_bits(basic.ecx, {/*OSXSAVE*/ 27})) return 0;
  unsigned saved = 0;
  asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const cpuid_leaf extended(7, 0);
  const cpuid_leaf newer(7, 1);

  unsigned found = 0;
  if (has_bits(saved, {1, 2}) && has_bits(basic.ecx, {/*FMA*/ 12, /*AVX*/ 28, /*F16C*/ 29}) &&
      has_bits(extended.ebx, {/*AVX2*/ 5})) {
    found |= avx2;
  }
  if (has_bits(saved, {5, 6, 7}) &&
      has_bits(extended.ebx, {/*F*/ 16, /*DQ*/ 17, /*BW*/ 30, /*VL*/ 31})) {
    found |= avx512;
  }
  if (has_bits(extended.ecx, {11})) found |= avx512_vnni;
  if (extended.eax >= 1 && has_bits(newer.eax, {4})) found |= avx_vnni;
  if (extended.eax >= 1 && has_bits(newer.eax, {5})) found |= avx512_bf16;
  if (has_bits(saved, {17, 18}) &&
      has_bits(extended.edx, {/*BF16*/ 22, /*TILE*/ 24, /*INT8*/ 25})) {
    found |= amx;
  }
  return found;
}

// CPUID reporting AMX is not enough on Linux: a process's first use of a tile register raises
// SIGILL unless it has asked for their state to be saved. That is refused if a signal stack is too
// small for it. See the kernel's Documentation/arch/x86/xstate.rst.
bool request_tile_state() {
  constexpr long request_permission = 0x1023;
  constexpr long tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}

#else

unsigned detect_features() {
  unsigned found = 0;
#if defined(__aarch64__)
  found |= neon;
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found |= neon_dot;
  constexpr unsigned long matrix = HWCAP2_I8MM | HWCAP2_BF16;
  if ((getauxval(AT_HWCAP2) & matrix) == matrix) found |= neon_matrix;
#endif
  return found;
}

bool request_tile_state() { return false; }

#endif

unsigned usable_features() {
  static const unsigned usable = [] {
    const unsigned features = detect_features() & allowed_features();
    return (features & amx) != 0 && !amx_permitted() ? features & ~amx : features;
  }();
  return usable;
}

}  // namespace

bool amx_permitted() {
  static const bool permitted = (detect_features() & amx) != 0 && request_tile_state();
  return permitted;
}

bool cpu_runs(architecture arch) {
  for (const requirement& entry : requirements) {
    if (entry.arch == arch) return (usable_features() & entry.features) == entry.features;
  }
  return false;
}

architecture best_cpu_architecture() {
  for (const requirement& entry : requirements) {
    if (cpu_runs(entry.arch)) return entry.arch;
  }
  return architecture::portable;
}

}  // namespace detail

TENON_END_NAMESPACE
