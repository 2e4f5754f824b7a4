#include "runtime/fiber.hpp"

#include <sys/mman.h>

#include <cstdint>

#include "tenon/core/error.hpp"

// AddressSanitizer must be told of each change of stack. These are null unless the program uses it.
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_start_switch_fiber(void**, const void*,
                                                                              std::size_t);
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_finish_switch_fiber(void*, const void**,
                                                                               std::size_t*);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*,
                                                                             std::size_t);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
}

// swapcontext makes a system call each time, which costs more than most work between two barriers.
// tenon_switch_stack(from, to) pushes the registers that a callee must preserve, saves the stack
// pointer in *from, and pops the same from `to`. A new stack returns into tenon_fiber_start, which
// calls the function in its second saved register with the first as the argument.
#if defined(TENON_OWN_STACK_SWITCH) && defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl tenon_switch_stack, tenon_fiber_start
  .hidden tenon_switch_stack, tenon_fiber_start
tenon_switch_stack:
  push %rbp; push %rbx; push %r15; push %r14; push %r13; push %r12
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r12; pop %r13; pop %r14; pop %r15; pop %rbx; pop %rbp
  ret
tenon_fiber_start:
  mov %r12, %rdi
  call *%r13
  .popsection
)");
#define TENON_SAVED_WORDS 7
#define TENON_RETURN_WORD 6
#elif defined(TENON_OWN_STACK_SWITCH)
asm(R"(
  .pushsection .text
  .balign 4
  .globl tenon_switch_stack, tenon_fiber_start
  .hidden tenon_switch_stack, tenon_fiber_start
tenon_switch_stack:
  stp x19, x20, [sp, #-160]!; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
  ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]
  ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x19, x20, [sp], #160
  ret
tenon_fiber_start:
  mov x0, x19
  blr x20
  .popsection
)");
#define TENON_SAVED_WORDS 20
#define TENON_RETURN_WORD 11
#endif

#ifdef TENON_OWN_STACK_SWITCH
extern "C" void tenon_switch_stack(void** from, void* to);
extern "C" void tenon_fiber_start();
#endif

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

// Only the pages that are touched take memory. The guard is as large as a big tile, which a
// function could otherwise step over.
constexpr std::size_t stack_bytes = std::size_t{2} << 20;
constexpr std::size_t guard_bytes = std::size_t{256} << 10;

#ifdef TENON_OWN_STACK_SWITCH
void switch_context(void*& from, void* to) { tenon_switch_stack(&from, to); }
#else
void switch_context(ucontext_t& from, ucontext_t& to) { swapcontext(&from, &to); }
// makecontext passes only ints, so a new fiber finds itself here.
thread_local fiber* resumed = nullptr;
#endif

}  // namespace

fiber::fiber(void (*entry)(void*), void* argument)
    : entry_(entry),
      argument_(argument),
      mapping_(static_cast<std::byte*>(
          mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0))) {
  if (mapping_ == MAP_FAILED) {
    throw error(error_kind::out_of_memory,
                "tenon::launch: no memory is left for a sub-group's stack.");
  }
  mprotect(mapping_, guard_bytes, PROT_NONE);
#ifdef TENON_OWN_STACK_SWITCH
  void** const saved =
      reinterpret_cast<void**>(mapping_ + guard_bytes + stack_bytes) - TENON_SAVED_WORDS;
  saved[0] = this;
  saved[1] = reinterpret_cast<void*>(&start);
  saved[TENON_RETURN_WORD] = reinterpret_cast<void*>(&tenon_fiber_start);
  own_ = static_cast<void*>(saved);
#else
  getcontext(&own_);
  own_.uc_stack.ss_sp = mapping_ + guard_bytes;
  own_.uc_stack.ss_size = stack_bytes;
  makecontext(&own_, [] { start(resumed); }, 0);
#endif
}

fiber::~fiber() {
  if (__asan_unpoison_memory_region != nullptr)
    __asan_unpoison_memory_region(mapping_ + guard_bytes, stack_bytes);
  munmap(mapping_, guard_bytes + stack_bytes);
}

void fiber::resume() {
#ifndef TENON_OWN_STACK_SWITCH
  resumed = this;
#endif
  void* saved = nullptr;
  const bool sanitized = __sanitizer_start_switch_fiber != nullptr;
  if (sanitized) __sanitizer_start_switch_fiber(&saved, mapping_ + guard_bytes, stack_bytes);
  switch_context(resumer_, own_);
  if (sanitized) __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

void fiber::suspend() {
  void* saved = nullptr;
  const bool sanitized = __sanitizer_start_switch_fiber != nullptr;
  if (sanitized) __sanitizer_start_switch_fiber(&saved, resumer_stack_, resumer_stack_bytes_);
  switch_context(own_, resumer_);
  if (sanitized) __sanitizer_finish_switch_fiber(saved, &resumer_stack_, &resumer_stack_bytes_);
}

void fiber::start(fiber* self) {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(nullptr, &self->resumer_stack_, &self->resumer_stack_bytes_);
  }
  self->entry_(self->argument_);
  __builtin_trap();
}

}  // namespace detail
TENON_END_NAMESPACE
