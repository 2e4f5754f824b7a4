// Hopper's asynchronous machinery, one wrapper per instruction: mbarriers, TMA and clusters.
#pragma once

#include <cstdint>

#include "tenon/backend/cuda/instructions.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// TMA's description of an array, laid out as the driver's CUtensorMap.
struct alignas(64) tensor_map {
  std::uint64_t opaque[16];
};

#ifdef TENON_HOPPER_PASS
namespace hopper {

// Barriers and stages are named by their addresses in shared memory.

__device__ inline void barrier_init(std::uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
               :
               : "r"(barrier), "r"(arrivals)
               : "memory");
}

/// Makes initialised barriers visible to the cluster and to TMA.
__device__ inline void barrier_init_fence() {
  asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
}

/// Waits until the barrier has completed the phase of this parity.
__device__ inline void barrier_wait(std::uint32_t barrier, int parity) {
  asm volatile(
      "{\n"
      ".reg .pred complete;\n"
      "again:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 complete, [%0], %1;\n"
      "@!complete bra again;\n"
      "}"
      :
      : "r"(barrier), "r"(parity)
      : "memory");
}

__device__ inline void barrier_arrive(std::uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" : : "r"(barrier) : "memory");
}

/// The same place in the shared memory of the cluster's work-group `rank`.
__device__ inline std::uint32_t address_in(int rank, std::uint32_t address) {
  std::uint32_t remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

/// For an address that address_in gave.
__device__ inline void barrier_arrive_at(std::uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" : : "r"(barrier) : "memory");
}

/// Arrives, and holds the phase open until TMA has delivered `bytes` more.
__device__ inline void barrier_expect(std::uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :
               : "r"(barrier), "r"(bytes)
               : "memory");
}

/// Holds the phase open until this thread's earlier cp.async copies have landed.
__device__ inline void barrier_track_copies(std::uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" : : "r"(barrier) : "memory");
}

/// Orders ordinary loads and stores of shared memory before the accesses of wgmma and TMA.
__device__ inline void async_proxy_fence() {
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

__device__ inline void prefetch_map(const tensor_map& map) {
  asm volatile("prefetch.tensormap [%0];" : : "l"(&map) : "memory");
}

/// Goes before the use of a map in global memory, where another may have been cached.
__device__ inline void acquire_map([[maybe_unused]] const tensor_map& map) {
#if TENON_HAS_PTX_8(3)
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" : : "l"(&map) : "memory");
#else
  __trap();
#endif
}

/// Copies one box. What lies outside the array arrives as zeros.
__device__ inline void tensor_load(std::uint32_t to, const tensor_map& map, std::uint32_t barrier,
                                   int offset, int line, int problem) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5}], [%2];"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(offset), "r"(line), "r"(problem)
      : "memory");
}

/// Copies contiguous bytes. Their count and both addresses are multiples of 16.
__device__ inline void bulk_load(std::uint32_t to, const void* from, int bytes,
                                 std::uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(to), "l"(from), "r"(bytes), "r"(barrier)
      : "memory");
}

/// The last three coordinates in a map of make_window_map's, for a window's first line.
struct window_place {
  int line, low, high;
};

__device__ inline void tensor_load(std::uint32_t to, const tensor_map& map, std::uint32_t barrier,
                                   int offset, int line, const window_place& at) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2];"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(offset), "r"(at.line + line), "r"(at.low),
        "r"(at.high)
      : "memory");
}

/// tensor_load with L2's evict-first policy. Any policy, even the normal one,
/// slows down lines that several multiprocessors read.
__device__ inline void tensor_load_once(std::uint32_t to, const tensor_map& map,
                                        std::uint32_t barrier, int offset, int line, int problem) {
  asm volatile(
      "{\n"
      ".reg .b64 policy;\n"
      "createpolicy.fractional.L2::evict_first.b64 policy, 1.0;\n"
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1, {%3, %4, %5}], [%2], policy;\n"
      "}"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(offset), "r"(line), "r"(problem)
      : "memory");
}

/// Brings a box to L2. That cannot change what any load sees.
__device__ inline void tensor_prefetch(const tensor_map& map, int offset, int line, int problem) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
               :
               : "l"(&map), "r"(offset), "r"(line), "r"(problem));
}

/// A multicast tensor_load, to the same place in both work-groups of a cluster of two.
__device__ inline void tensor_load_to_pair(std::uint32_t to, const tensor_map& map,
                                           std::uint32_t barrier, int offset, int line,
                                           int problem) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;"
      :
      : "r"(to), "l"(&map), "r"(barrier), "r"(offset), "r"(line), "r"(problem),
        "h"(std::uint16_t{3})
      : "memory");
}

/// True in one thread of a warp. Under it, ptxas knows that it need not loop over the threads to
/// issue an instruction that takes uniform registers.
__device__ inline bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

/// Starts a TMA store of one box.
__device__ inline void tensor_store(const tensor_map& map, std::uint32_t from, int offset, int line,
                                    int problem) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];"
               :
               : "l"(&map), "r"(from), "r"(offset), "r"(line), "r"(problem)
               : "memory");
}

__device__ inline void tensor_store(const tensor_map& map, std::uint32_t from, int offset, int line,
                                    const window_place& at) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];"
               :
               : "l"(&map), "r"(from), "r"(offset), "r"(at.line + line), "r"(at.low), "r"(at.high)
               : "memory");
}

/// Ends a batch of stores, which may be empty.
__device__ inline void commit_stores() {
  asm volatile("cp.async.bulk.commit_group;" : : : "memory");
}

/// Waits until at most Pending of this thread's batches are still reading shared memory.
template <int Pending>
__device__ inline void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" : : "n"(Pending) : "memory");
}

/// A predicated load: 0 if `wanted` is false. It has no branch, so that many can be in flight.
__device__ inline std::uint32_t load_word_if(bool wanted, const std::uint32_t* from) {
  std::uint32_t word = 0;
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.b32 %0, [%1]; }"
               : "+r"(word)
               : "l"(from), "r"(int{wanted}));
  return word;
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

/// Prefetches a word to L1, by a cp.async to a word of shared memory that nobody reads.
__device__ inline void warm(const void* word, std::uint32_t unread_word) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" : : "r"(unread_word), "l"(word));
}

__device__ inline void wait_for_all_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

/// A cp.async of 16 bytes that brings the 256 around them to L2, for the next stage.
__device__ inline void copy_and_read_ahead(void* to, const void* from, int valid) {
  asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(from), "r"(valid));
}

/// mma.sync on 16×8×8 doubles, which takes less power than two of half the depth. Each half has a
/// lane's two rows of A, and its column of B.
__device__ inline void mma_doubles(double& c0, double& c1, double& c2, double& c3,
                                   const double (&a)[2][2], const double (&b)[2]) {
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3)
      : "d"(a[0][0]), "d"(a[0][1]), "d"(a[1][0]), "d"(a[1][1]), "d"(b[0]), "d"(b[1]));
}

__device__ inline int cluster_rank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ inline void cluster_barrier() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" : : : "memory");
}

/// It orders no writes, and so need not wait for any.
__device__ inline void relaxed_cluster_barrier() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" : : : "memory");
}

/// For all threads of a work-group, from any place in the code.
__device__ inline void work_group_barrier() { asm volatile("barrier.sync 0;" : : : "memory"); }

/// Two warpgroups take turns: each waits for its own, and passes to the other.
__device__ inline void wait_for_turn(int warpgroup) {
  asm volatile("bar.sync %0, 256;" : : "r"(1 + warpgroup) : "memory");
}

/// wait_for_turn, inside a loop that runs once. ptxas moves no code across a loop, so earlier
/// arithmetic is finished before the turn, and does not lengthen it.
__device__ inline void finish_and_wait_for_turn(int warpgroup) {
  asm volatile(
      "{\n"
      ".reg .pred never;\n"
      "again:\n"
      "bar.sync %0, 256;\n"
      "setp.eq.s32 never, %0, 15;\n"
      "@never bra.uni again;\n"
      "}"
      :
      : "r"(1 + warpgroup)
      : "memory");
}

__device__ inline void pass_turn_to(int warpgroup) {
  asm volatile("bar.arrive %0, 256;" : : "r"(1 + warpgroup) : "memory");
}

/// For the four warps of the first warpgroup, or the second.
__device__ inline void warpgroup_barrier(int warpgroup) {
  asm volatile("bar.sync %0, 128;" : : "r"(3 + warpgroup) : "memory");
}

/// A warpgroup gives up registers, or claims those given up, so that it has Count a thread.
template <int Count>
__device__ inline void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(Count));
}

template <int Count>
__device__ inline void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(Count));
}

/// With programmatic dependent launch, a kernel does its set-up early, and waits here before it
/// touches global memory.
__device__ inline void wait_for_earlier_kernel() {
  asm volatile("griddepcontrol.wait;" : : : "memory");
}

}  // namespace hopper
#endif
}  // namespace detail
TENON_END_NAMESPACE
