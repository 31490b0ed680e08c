#pragma once

#include "limiter/journal.hpp"

namespace tidegate::wasm {

// Holds the latest replay, for the calls that follow it.
inline limiter::Journal journal;

}  // namespace tidegate::wasm
