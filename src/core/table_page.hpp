#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/time.hpp"

namespace tidegate {

// The entries whose hashes share their top `depth` bits, probed linearly by their low bits.
// A Slot is trivially copyable, and empty when its `hash` is 0.
template <class Slot>
struct TablePage {
  static constexpr std::uint32_t kSlots = 256;
  static constexpr std::uint32_t kMaxEntries = 192;

  std::uint32_t depth = 0;
  std::uint32_t count = 0;
  Millis earliest_expiry_ms = kNever;  // a lower bound, which lets sweeps skip the page
  std::array<Slot, kSlots> slots{};

  static std::uint32_t home(std::uint64_t hash) { return hash % kSlots; }
  static std::uint32_t after(std::uint32_t index) { return (index + 1) % kSlots; }

  template <class Matches>
  Slot* find(std::uint64_t hash, Matches matches) {
    for (std::uint32_t index = home(hash);; index = after(index)) {
      Slot& slot = slots[index];
      if (slot.hash == hash && matches(slot)) return &slot;
      if (slot.hash == 0) return nullptr;
    }
  }

  Slot& add(const Slot& entry) {
    std::uint32_t index = home(entry.hash);
    while (slots[index].hash != 0) index = after(index);
    ++count;
    return slots[index] = entry;
  }

  // Shifts later entries back into the gap, so that no tombstone is needed.
  void remove(Slot& slot) {
    auto gap = static_cast<std::uint32_t>(&slot - slots.data());
    for (std::uint32_t index = after(gap); slots[index].hash != 0; index = after(index)) {
      if ((index - home(slots[index].hash)) % kSlots >= (index - gap) % kSlots) {
        slots[gap] = slots[index];
        gap = index;
      }
    }
    slots[gap] = Slot{};
    --count;
  }

  // Copies the entries out without a branch per slot, which would be mispredicted half the time.
  std::uint32_t gather(std::array<Slot, kMaxEntries + 1>& entries) const {
    std::uint32_t gathered = 0;
    for (const Slot& slot : slots) {
      entries[gathered] = slot;
      gathered += slot.hash != 0 ? 1 : 0;
    }
    return gathered;
  }

  // Empties the page and hands each entry to `place`, which may add it back.
  template <class Place>
  void redistribute(Place place) {
    std::array<Slot, kMaxEntries + 1> entries;
    const std::uint32_t gathered = gather(entries);
    slots.fill(Slot{});
    count = 0;
    for (std::uint32_t index = 0; index < gathered; ++index) place(entries[index]);
  }

  void note_expiry(Millis expiry_ms) {
    earliest_expiry_ms = std::min(earliest_expiry_ms, expiry_ms);
  }
};

}  // namespace tidegate
