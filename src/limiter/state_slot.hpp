#pragma once

#include <bit>
#include <cstdint>

#include "core/memory_budget.hpp"
#include "limiter/state_block.hpp"

namespace tidegate::limiter {

// A key's fingerprint and state in 16 bytes. A state of one small segment is packed into the slot;
// any other spills into a StateBlock.
struct StateSlot {
  std::uint64_t hash;
  // Bit 0: spilled. Bit 1: refused since its last charge. Then either 20 bits of count and 42 of
  // end, or 6 bits of capacity in segments and the block's address.
  std::uint64_t bits;

  static constexpr std::uint64_t kSpilled = 1;
  static constexpr std::uint64_t kRefused = 2;
  static constexpr int kCountBits = 20;
  static constexpr int kEndBits = 42;

  // `packed_bucket_limit` is the bucket_limit that packed states of this table are taken to have.
  static bool is_packable(const State& state, Units packed_bucket_limit) {
    const StateHead& head = state.head;
    return head.segment_count == 1 && head.blocked_until_ms == 0 && head.open_holds == 0 &&
           head.bucket_limit == packed_bucket_limit && state.storage[0].count >> kCountBits == 0 &&
           state.storage[0].ends_ms >> kEndBits == 0;
  }

  static std::uint64_t packed(const Segment& segment) {
    return static_cast<std::uint64_t>((segment.ends_ms << kCountBits) | segment.count) << 2;
  }

  static std::uint64_t spilled(StateBlock* block, std::size_t capacity) {
    return (std::uint64_t{std::bit_cast<std::uintptr_t>(block)} << 8) | (capacity << 2) | kSpilled;
  }

  [[nodiscard]] bool is_spilled() const { return (bits & kSpilled) != 0; }
  [[nodiscard]] bool was_refused() const { return (bits & kRefused) != 0; }
  [[nodiscard]] std::size_t capacity() const { return (bits >> 2) & 63; }
  [[nodiscard]] StateBlock& block() const {
    return *std::bit_cast<StateBlock*>(static_cast<std::uintptr_t>(bits >> 8));
  }

  [[gnu::always_inline]] void load_packed(State& state, Units packed_bucket_limit) const {
    state.head = {.bucket_limit = packed_bucket_limit, .segment_count = 1};
    state.storage[0] = {.ends_ms = packed_end_ms(),
                        .count = static_cast<Units>((bits >> 2) & ((1 << kCountBits) - 1))};
  }

  [[nodiscard]] Millis expiry_ms() const {
    return is_spilled() ? block().expiry_ms() : packed_end_ms();
  }

  void release(MemoryBudget& budget) const {
    if (is_spilled()) budget.release(&block(), block().bytes(capacity()));
  }

 private:
  [[nodiscard]] Millis packed_end_ms() const {
    return static_cast<Millis>(bits >> (64 - kEndBits));
  }
};

}  // namespace tidegate::limiter
