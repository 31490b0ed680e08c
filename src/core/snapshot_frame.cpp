#include "core/snapshot_frame.hpp"

#include "core/keyed_hash.hpp"

namespace tidegate {
namespace {

constexpr std::string_view kMagic = "TIDE";
constexpr std::uint8_t kFormatVersion = 1;
constexpr std::size_t kChecksumBytes = 8;

std::uint64_t checksum(std::string_view bytes) { return keyed_hash({}, bytes); }

}  // namespace

void begin_snapshot(ByteWriter& out, SnapshotKind kind) {
  out.write_raw(kMagic);
  out.write_byte(static_cast<std::uint8_t>(kind));
  out.write_byte(kFormatVersion);
}

Fault end_snapshot(ByteWriter& out) {
  out.write_fixed64(checksum(out.view()));
  return out.failed() ? Fault::kOutOfMemory : Fault::kNone;
}

std::expected<std::string_view, Fault> open_snapshot(std::string_view bytes, SnapshotKind kind) {
  ByteReader in(bytes);
  if (in.read_raw(kMagic.size()) != kMagic) return std::unexpected(Fault::kNotASnapshot);
  const std::uint8_t stored_kind = in.read_byte();
  const std::uint8_t version = in.read_byte();
  // Before the checksum, which a later format may compute differently.
  if (version > kFormatVersion) return std::unexpected(Fault::kNewerFormat);
  const std::string_view payload = in.read_raw(in.rest().size() - kChecksumBytes);
  const std::uint64_t stored_checksum = in.read_fixed64();
  if (in.failed() || stored_checksum != checksum({bytes.begin(), bytes.end() - kChecksumBytes})) {
    return std::unexpected(Fault::kDamaged);
  }
  if (stored_kind != static_cast<std::uint8_t>(kind)) {
    return std::unexpected(Fault::kWrongSnapshotKind);
  }
  return payload;
}

}  // namespace tidegate
