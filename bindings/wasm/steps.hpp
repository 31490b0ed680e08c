#pragma once

#include "exchange.hpp"
#include "limiter/step.hpp"

// How steps and verdicts lie in the exchange's numbers: the clock, then kStepFields for each rule.
// Mirrored in bindings/js/runtime/limiter-core.ts.
namespace tidegate::wasm {

enum StepField : std::uint8_t {
  kPlace,  // a table in process, a shape id on a store
  kKeyEnd,
  kAlgorithm,
  kDryRun,
  kWindowMs,
  kLimit,
  kCapacity,
  kBlockMs,
  kCost,
  kBoundariesMs,
  kReserved = kBoundariesMs + 3,
  kVerdict,
};

enum VerdictField : std::uint8_t {
  kReason,
  kRemaining,
  kRetryAfterMs,
  kResetMs,
  kMarkMs,
  kGeneration,
  kVerdictFields,
};

inline constexpr std::size_t kStepFields = std::size_t{kVerdict} + kVerdictFields;

inline Millis clock_ms() { return whole(exchange.numbers[0]); }

inline double* fields_of(std::size_t index) { return &exchange.numbers[1 + (index * kStepFields)]; }

inline limiter::Verdict read_verdict(const double* fields) {
  return {.reason = static_cast<limiter::Reason>(whole(fields[kReason])),
          .remaining = whole(fields[kRemaining]),
          .retry_after_ms = whole(fields[kRetryAfterMs]),
          .ticket = {.mark_ms = whole(fields[kMarkMs]),
                     .generation = static_cast<std::uint32_t>(whole(fields[kGeneration]))}};
}

inline void write_figures(double* fields, const limiter::Verdict& verdict) {
  fields[kRemaining] = static_cast<double>(verdict.remaining);
  fields[kRetryAfterMs] = static_cast<double>(verdict.retry_after_ms);
  fields[kResetMs] = static_cast<double>(verdict.reset_ms);
}

inline void write_verdict(double* fields, const limiter::Verdict& verdict) {
  write_figures(fields, verdict);
  fields[kReason] = static_cast<double>(verdict.reason);
  fields[kMarkMs] = static_cast<double>(verdict.ticket.mark_ms);
  fields[kGeneration] = verdict.ticket.generation;
}

[[gnu::always_inline]] inline limiter::Step read_step(const double* fields) {
  limiter::Step step{.algorithm = static_cast<limiter::Algorithm>(whole(fields[kAlgorithm])),
                     .dry_run = fields[kDryRun] != 0,
                     .window_ms = whole(fields[kWindowMs]),
                     .limit = whole(fields[kLimit]),
                     .capacity = whole(fields[kCapacity]),
                     .block_ms = whole(fields[kBlockMs]),
                     .cost = whole(fields[kCost]),
                     .reserved = whole(fields[kReserved]),
                     .ticket = read_verdict(fields + kVerdict).ticket};
  if (step.algorithm == limiter::Algorithm::kCalendar) {
    const double* given = fields + kBoundariesMs;
    step.boundaries_ms = {whole(given[0]), whole(given[1]), whole(given[2])};
  }
  return step;
}

}  // namespace tidegate::wasm
