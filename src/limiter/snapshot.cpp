// A limiter snapshot's payload: hash key, time, then for each rule its shape id, algorithm and
// entries, each a fingerprint, a refused flag and a state.
#include "core/snapshot_frame.hpp"
#include "limiter/memory_store.hpp"
#include "limiter/state_codec.hpp"

namespace tidegate::limiter {

Fault MemoryStore::write_snapshot(ByteWriter& out, Millis clock_ms) {
  sweep_all(clock_ms);
  begin_snapshot(out, SnapshotKind::kLimiter);
  out.write_fixed64(hash_key_.low);
  out.write_fixed64(hash_key_.high);
  out.write_varint(now_ms_);
  for (RuleTable* table : tables()) {
    out.write_fixed64(table->shape_id());
    out.write_varint(static_cast<std::uint64_t>(table->algorithm()));
    out.write_varint(table->slots().size());
    table->slots().for_each([&](const StateSlot& slot) {
      State state;
      table->load(&slot, state);
      out.write_fixed64(slot.hash);
      out.write_varint(slot.was_refused() ? 1 : 0);
      write_state(out, state);
    });
  }
  return end_snapshot(out);
}

Fault MemoryStore::read_tables(ByteReader in, bool stores_states) {
  while (!in.at_end()) {
    RuleTable* table = find_table(in.read_fixed64());
    const Algorithm algorithm = read_algorithm(in);
    in.require(table == nullptr || table->algorithm() == algorithm);
    for (auto left = in.read_varint(kMaxSafeInteger); left > 0 && !in.failed(); --left) {
      const Target target{.table = table, .fingerprint = in.read_fixed64()};
      in.require(target.fingerprint != 0);
      const bool was_refused = in.read_varint(1) != 0;
      State state;
      read_state(in, algorithm, state);
      if (!stores_states || table == nullptr) continue;
      if (!write(target, state)) return Fault::kOutOfMemory;
      if (was_refused) target.mark_refused();
    }
  }
  return in.failed() ? Fault::kDamaged : Fault::kNone;
}

Fault MemoryStore::restore(std::string_view snapshot, Millis clock_ms) {
  const auto payload = open_snapshot(snapshot, SnapshotKind::kLimiter);
  if (!payload) return payload.error();
  ByteReader in(*payload);
  const HashKey hash_key{.low = in.read_fixed64(), .high = in.read_fixed64()};
  const Millis taken_ms = in.read_varint(kMaxSafeInteger / 2);
  // Two passes, as building the new tables beside the old would overrun the budget.
  if (const Fault fault = read_tables(in, false); fault != Fault::kNone) return fault;
  for (RuleTable* table : tables()) table->slots().clear();
  hash_key_ = hash_key;
  now_ms_ = std::max(clock_ms, taken_ms);
  return read_tables(in, true);
}

}  // namespace tidegate::limiter
