#include "keyspace/expiry_queue.hpp"

#include <algorithm>
#include <functional>

namespace tidegate::keyspace {

std::span<ExpiryQueue::Deadline> ExpiryQueue::heap() {
  return {reinterpret_cast<Deadline*>(storage_.data()), storage_.size() / sizeof(Deadline)};
}

void ExpiryQueue::clear() {
  storage_.reset();
  horizon_ms_ = 0;
}

void ExpiryQueue::push(Deadline deadline) {
  if (storage_.extend(sizeof deadline) == nullptr) {
    // Without memory it still knows all deadlines before this one.
    horizon_ms_ = deadline.expiry_ms;
    return;
  }
  const auto all = heap();
  all.back() = deadline;
  if (all.size() < 2 * kept_count_) {
    std::ranges::push_heap(all, std::greater{}, &Deadline::expiry_ms);
    return;
  }
  const auto first_dropped = all.begin() + static_cast<std::ptrdiff_t>(kept_count_);
  std::ranges::nth_element(all, first_dropped, {}, &Deadline::expiry_ms);
  horizon_ms_ = std::min(horizon_ms_, first_dropped->expiry_ms);
  storage_.truncate(kept_count_ * sizeof(Deadline));
  std::ranges::make_heap(heap(), std::greater{}, &Deadline::expiry_ms);
}

void ExpiryQueue::refill(const Table& table) {
  constexpr std::size_t kLeastKept = 32;
  storage_.reset();
  horizon_ms_ = kNever;
  kept_count_ = std::max(table.size() / 16, kLeastKept);
  table.for_each_page([&](const Table::Page& page) {
    if (page.earliest_expiry_ms >= horizon_ms_) return;
    std::array<EntrySlot, Table::Page::kMaxEntries + 1> slots;
    for (const EntrySlot& slot : std::span(slots.data(), page.gather(slots))) {
      note(slot.expiry_ms(), slot.hash);
    }
  });
}

EntrySlot* ExpiryQueue::soonest(Table& table, Millis latest_ms) {
  while (true) {
    if (heap().empty() && horizon_ms_ <= latest_ms) refill(table);
    if (heap().empty() || heap().front().expiry_ms > latest_ms) return nullptr;
    const Deadline first = heap().front();
    EntrySlot* slot = table.find(
        first.hash, [&](const EntrySlot& found) { return found.expiry_ms() == first.expiry_ms; });
    if (slot != nullptr) return slot;
    std::ranges::pop_heap(heap(), std::greater{}, &Deadline::expiry_ms);
    storage_.truncate(storage_.size() - sizeof(Deadline));
  }
}

}  // namespace tidegate::keyspace
