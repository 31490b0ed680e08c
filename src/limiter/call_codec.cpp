#include "limiter/call_codec.hpp"

#include <algorithm>
#include <limits>
#include <magic_enum/magic_enum.hpp>

#include "limiter/state_codec.hpp"

namespace tidegate::limiter {
namespace {

void write_step(ByteWriter& out, const Step& step, Action action) {
  out.write_varint(static_cast<std::uint64_t>(step.algorithm));
  out.write_varint(step.dry_run ? 1 : 0);
  for (const auto field : {step.window_ms, step.limit, step.block_ms, step.cost}) {
    out.write_varint(field);
  }
  if (step.algorithm == Algorithm::kTokenBucket) out.write_varint(step.capacity);
  if (step.algorithm == Algorithm::kCalendar) {
    for (const Millis boundary_ms : step.boundaries_ms) {
      out.write_varint(std::max<Millis>(boundary_ms, 0));
    }
  }
  if (closes_hold(action)) {
    out.write_varint(step.reserved);
    out.write_varint(step.ticket.mark_ms);
    out.write_varint(step.ticket.generation);
  }
}

Step read_step(ByteReader& in, Action action) {
  Step step{.algorithm = read_algorithm(in),
            .dry_run = in.read_varint(1) != 0,
            .window_ms = in.read_varint(kMaxCallMs),
            .limit = in.read_varint(kMaxSafeInteger),
            .block_ms = in.read_varint(kMaxCallMs),
            .cost = in.read_varint(kMaxSafeInteger)};
  in.require(step.window_ms != 0);
  step.capacity =
      step.algorithm == Algorithm::kTokenBucket ? in.read_varint(kMaxSafeInteger) : step.limit;
  if (step.algorithm == Algorithm::kCalendar) {
    for (Millis& boundary_ms : step.boundaries_ms) boundary_ms = in.read_varint(kMaxCallMs);
  }
  if (closes_hold(action)) {
    step.reserved = in.read_varint(kMaxSafeInteger);
    step.ticket.mark_ms = in.read_varint(kMaxSafeInteger);
    step.ticket.generation =
        static_cast<std::uint32_t>(in.read_varint(std::numeric_limits<std::uint32_t>::max()));
  }
  return step;
}

}  // namespace

void write_call(ByteWriter& out, const Call& call) {
  out.write_varint(static_cast<std::uint64_t>(call.action));
  out.write_varint(call.clock_ms.value_or(-1) + 1);
  for (std::size_t index = 0; index < call.step_count; ++index) {
    out.write_varint(call.shape_ids[index]);
    write_step(out, call.steps[index], call.action);
  }
}

void read_call(ByteReader& in, Call& call) {
  call.action = static_cast<Action>(in.read_varint(magic_enum::enum_count<Action>() - 1));
  const Millis clock = in.read_varint(kMaxCallMs);
  call.clock_ms = clock == 0 ? std::nullopt : std::optional(clock - 1);
  for (call.step_count = 0; !in.at_end() && call.step_count < kMaxRules; ++call.step_count) {
    call.shape_ids[call.step_count] = in.read_varint(kMaxShapeId);
    call.steps[call.step_count] = read_step(in, call.action);
  }
  in.require(in.at_end() && call.step_count != 0);
}

}  // namespace tidegate::limiter
