#include "limiter/memory_store.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace tidegate::limiter {
namespace {

// How many pairs of pages are searched for unprotected entries before protected ones go.
constexpr int kShrinkAttempts = 8;

}  // namespace

MemoryStore::MemoryStore(HashKey hash_key, std::size_t max_bytes, std::size_t max_tables)
    : hash_key_(hash_key),
      // Unlike the ids in a snapshot that another store wrote.
      operation_id_(static_cast<std::uint32_t>(keyed_hash(hash_key, {})) | 1),
      budget_(max_bytes),
      max_tables_(std::min(max_tables, kMaxTables)) {}

MemoryStore::~MemoryStore() {
  for (RuleTable* table : tables()) {
    table->~RuleTable();
    std::free(table);
  }
}

RuleTable* MemoryStore::find_table(std::uint64_t shape_id) const {
  const auto all = tables();
  const auto found = std::ranges::find(all, shape_id, &RuleTable::shape_id);
  return found == all.end() ? nullptr : *found;
}

RuleTable* MemoryStore::table_for(std::uint64_t shape_id, Algorithm algorithm) {
  if (RuleTable* table = find_table(shape_id)) return table;
  void* block = table_count_ < max_tables_ ? std::malloc(sizeof(RuleTable)) : nullptr;
  if (block == nullptr) return nullptr;
  return tables_[table_count_++] = new (block) RuleTable(budget_, shape_id, algorithm);
}

Fault MemoryStore::apply(Action action, Millis clock_ms, std::span<const Step> steps,
                         std::span<const Target> targets, std::span<Verdict> verdicts) {
  // Static, as clearing sixteen states would take longer than deciding two.
  static std::array<State, kMaxRules> states;
  const Operation operation = begin(action, clock_ms);
  for (std::size_t index = 0; index < steps.size(); ++index) targets[index].load(states[index]);
  transition(operation, steps, states, verdicts);
  // Each slot is found again, as storing one state may move any other.
  for (std::size_t index = 0; index < steps.size(); ++index) {
    StateSlot* slot = targets[index].table->find(targets[index].fingerprint);
    const Fault fault = store(operation, targets[index], slot, states[index], verdicts[index]);
    if (fault != Fault::kNone) return fault;
  }
  return Fault::kNone;
}

RuleTable& MemoryStore::largest_table() const {
  return **std::ranges::max_element(tables(), {}, [](RuleTable* table) {
    return std::pair(table->slots().page_count(), table->slots().size());
  });
}

void MemoryStore::sweep_next() {
  bool paid = false;
  for (RuleTable* table : tables()) paid = table->slots().sweep_next(now_ms_) || paid;
  sweep_schedule_.record(paid);
}

void MemoryStore::sweep_all(Millis clock_ms) {
  advance(clock_ms);
  for (RuleTable* table : tables()) table->slots().sweep_all(now_ms_);
}

void MemoryStore::set_max_bytes(std::size_t max_bytes) {
  budget_.set_max_bytes(max_bytes);
  while (budget_.used_bytes() > max_bytes && shrink_largest(true)) {
  }
}

bool MemoryStore::write(const Target& target, const State& state) {
  while (true) {
    const auto shortage = target.table->write(target.fingerprint, state, now_ms_);
    if (shortage == RuleTable::Shortage::kNone) return true;
    if (!relieve(target, shortage)) return false;
  }
}

bool MemoryStore::shrink_largest(bool evict_protected) {
  RuleTable& largest = largest_table();
  for (int attempt = 0; attempt < kShrinkAttempts; ++attempt) {
    if (largest.shrink(now_ms_, false)) return true;
  }
  return evict_protected && largest.shrink(now_ms_, true);
}

// Each success drops an entry or a page, so that `write` cannot retry for ever.
bool MemoryStore::relieve(const Target& target, RuleTable::Shortage shortage) {
  RuleTable& table = *target.table;
  const std::size_t pages = table.slots().page_count();
  if (shortage == RuleTable::Shortage::kBlock || pages == 0) return shrink_largest(true);
  // A flood on one rule must not starve another.
  const bool is_starved = largest_table().slots().page_count() > 2 * pages;
  return (is_starved && shrink_largest(false)) ||
         table.thin_page(target.fingerprint, now_ms_, false) || shrink_largest(false) ||
         table.thin_page(target.fingerprint, now_ms_, true);
}

}  // namespace tidegate::limiter
