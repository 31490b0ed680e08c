#pragma once

#include <cstdint>
#include <span>

#include "core/byte_codec.hpp"
#include "core/expiring_table.hpp"
#include "keyspace/entry.hpp"

namespace tidegate::keyspace {

// Finds the key that expires soonest, for a write that is short of memory.
//
// It is a heap of all deadlines before a horizon, and is first filled when memory runs short. One
// pass over the table puts a sixteenth of the keys in it, so each key that it finds costs a look at
// sixteen. Deadlines that have changed since are skipped as they come up.
class ExpiryQueue {
 public:
  using Table = ExpiringTable<EntrySlot>;

  // To be told of each new deadline.
  void note(Millis expiry_ms, std::uint64_t hash) {
    if (expiry_ms < horizon_ms_) push({.expiry_ms = expiry_ms, .hash = hash});
  }

  // Null if no key expires by `latest_ms`.
  EntrySlot* soonest(Table& table, Millis latest_ms);
  void clear();

 private:
  struct Deadline {
    Millis expiry_ms;
    std::uint64_t hash;
  };

  std::span<Deadline> heap();
  void push(Deadline deadline);
  void refill(const Table& table);

  ByteWriter storage_;
  Millis horizon_ms_ = 0;
  std::size_t kept_count_ = 0;
};

}  // namespace tidegate::keyspace
