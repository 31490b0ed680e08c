#pragma once

#include <cstdint>

namespace tidegate {

// Why an operation did nothing. The host words each one.
enum class Fault : std::uint8_t {
  kNone,
  kOutOfMemory,
  kNotASnapshot,
  kWrongSnapshotKind,
  kNewerFormat,
  kDamaged,
  kOverMaxMemory,
};

}  // namespace tidegate
