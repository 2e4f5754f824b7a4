// Intel's dpas and 2D block instructions, by the rules of OpenCL's extensions for them. Nothing
// here uses Tenon's lane maps.
#pragma once

#include <cstring>

#include "matrix/models/lanes.hpp"
#include "tenon/backend/xe/blocks.hpp"

namespace tenon::test {

template <int Lanes>
struct xe_model {
  static constexpr int lanes = Lanes;
  /// So that a test can tell that they ran.
  static inline long products = 0, blocks = 0;

  template <class A, class B, class Item>
  [[gnu::noinline]] static void dpas(const Item& item, void* c, const void* a, const void* b) {
    constexpr bool is_tf32 = std::is_same_v<A, precision::tf32>;
    static_assert(is_tf32 ? Lanes == 16 : sizeof(A) <= 2, "no such instruction");
    constexpr int depth = is_tf32 ? 8 : 32 / sizeof(A);
    // The lanes share out A's elements in row-major order: those of one row at a time, or for tf32
    // one element each.
    constexpr int together = is_tf32 ? 1 : depth / Lanes;
    std::array<double, 8 * depth / Lanes> own{};
    for (std::size_t i = 0; i < own.size(); ++i) own.at(i) = element<A>(a, static_cast<int>(i));
    const auto all = item.gather(own);
    for (int row = 0; row < 8; ++row) {
      double product = 0;
      for (int k = 0; k < depth; ++k) {
        const int run = (row * depth + k) / together;
        product += all.at(run % Lanes).at(run / Lanes * together + k % together) * element<B>(b, k);
      }
      add_to<detail::sum_type<A>>(c, row, product);
    }
    ++products;
  }

  template <class Block, class Item>
  [[gnu::noinline]] static void read(const Item& item, void* to, const detail::surface& from, int x,
                                     int y) {
    check(from, x * Block::unit);
    auto* out = static_cast<std::byte*>(to);
    const auto take = [&](int line, int col) {
      const std::byte* const at = address(from, y + line, (x + col) * Block::unit);
      at == nullptr ? std::memset(out, 0, Block::unit) : std::memcpy(out, at, Block::unit);
      out += Block::unit;
    };
    if constexpr (Block::form == detail::block_form::transposing) {
      for (int col = 0; col < Block::width; ++col) take(item.lane(), col);
    } else if constexpr (Block::form == detail::block_form::packing) {
      for (int line = 0; line < Block::height; ++line) take(line, item.lane());
    } else {
      constexpr int together = std::max(1, Block::width / 16);
      for (int run = item.lane(); run < Block::height * Block::width / together; run += 16) {
        for (int i = run * together; i < (run + 1) * together; ++i)
          take(i / Block::width, i % Block::width);
      }
    }
    ++blocks;
  }

  template <class Item>
  [[gnu::noinline]] static void write(const Item& item, const void* from, const detail::surface& to,
                                      int x, int y) {
    check(to, x * 4);
    for (int line = 0; line < 8; ++line) {
      if (const std::byte* const at = address(to, y + line, (x + item.lane()) * 4))
        std::memcpy(const_cast<std::byte*>(at), static_cast<const std::uint32_t*>(from) + line, 4);
    }
  }

  template <int Lines, bool ToL1>
  static void prefetch(const detail::surface& from, int x, int /*y*/) {
    check(from, x);
  }

  static bool is_global(const void* address) {
    const auto& local = the_model().local;
    return address < local.data() || address >= local.data() + local.size();
  }

  static void check(const detail::surface& of, int byte) {
    constexpr int most = 1 << 24;
    if (Lanes != 16 || !is_global(of.base) || !detail::is_aligned(of.base, 64) || byte % 4 != 0 ||
        of.width < 64 || of.width > most || of.width % 4 != 0 || of.height < 1 ||
        of.height > most || of.pitch < of.width || of.pitch % 16 != 0)
      throw std::logic_error("a 2D block instruction's behaviour is undefined here");
  }

 private:
  static const std::byte* address(const detail::surface& in, int line, int byte) {
    if (line < 0 || line >= in.height || byte < 0 || byte >= in.width) return nullptr;
    return static_cast<const std::byte*>(in.base) + index_t{line} * in.pitch + byte;
  }
};

}  // namespace tenon::test
