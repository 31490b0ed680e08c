#pragma once

#include <cstdint>
#include <expected>
#include <string_view>

#include "core/byte_codec.hpp"
#include "core/fault.hpp"

namespace tidegate {

// Every snapshot is: "TIDE", kind, format version, payload, checksum of all that precedes it.
enum class SnapshotKind : std::uint8_t { kLimiter = 'L', kKeyspace = 'K' };

// `out` must be empty.
void begin_snapshot(ByteWriter& out, SnapshotKind kind);
Fault end_snapshot(ByteWriter& out);

// The payload of an intact snapshot.
std::expected<std::string_view, Fault> open_snapshot(std::string_view bytes, SnapshotKind kind);

}  // namespace tidegate
