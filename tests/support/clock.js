export const START_MS = Date.UTC(2030, 0, 1);

/** A clock that moves only when told to. */
export function fakeClock() {
  let nowMs = START_MS;
  return Object.assign(() => nowMs, {
    at: (offsetMs) => (nowMs = START_MS + offsetMs),
    set: (epochMs) => (nowMs = epochMs),
    advance: (ms) => (nowMs += ms),
  });
}
