#pragma once

#include "core/byte_codec.hpp"
#include "limiter/state.hpp"

namespace tidegate::limiter {

// The stored form of a state, in snapshots and in shared stores alike.
void write_state(ByteWriter& out, const State& state);

// Fails the reader on any state that the algorithm could not have produced.
void read_state(ByteReader& in, Algorithm algorithm, State& state);

Algorithm read_algorithm(ByteReader& in);

}  // namespace tidegate::limiter
