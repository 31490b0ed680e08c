/** Keeps results alive, so that the compiler cannot drop their making. */
export const sink: unknown[] = [undefined];

/**
 * Nanoseconds per call. Inputs are made in chunks outside the timing, and only a promise is awaited.
 */
export async function timeCalls<Input>(
  calls: number,
  makeInput: (index: number) => Input,
  call: (input: Input) => unknown,
  chunk = 5000,
): Promise<number> {
  let totalMs = 0;
  let isAsync: boolean | undefined;
  for (let done = 0; done < calls; done += chunk) {
    const inputs = Array.from({ length: Math.min(chunk, calls - done) }, (_, at) =>
      makeInput(done + at),
    );
    const startMs = performance.now();
    if (isAsync === undefined) {
      const result = call(inputs.pop() as Input);
      isAsync = result instanceof Promise;
      await result;
    }
    if (isAsync) await runAsync(inputs, call);
    else runSync(inputs, call);
    totalMs += performance.now() - startMs;
  }
  return (totalMs * 1e6) / calls;
}

function runSync<Input>(inputs: Input[], call: (input: Input) => unknown): void {
  for (let index = 0; index < inputs.length; index++) sink[0] = call(inputs[index]);
}

async function runAsync<Input>(inputs: Input[], call: (input: Input) => unknown): Promise<void> {
  for (let index = 0; index < inputs.length; index++) sink[0] = await call(inputs[index]);
}

/** Calls per second, with so many in flight at all times. */
export async function throughput(
  inFlight: number,
  durationMs: number,
  call: () => Promise<unknown>,
) {
  const run = async (forMs: number) => {
    let calls = 0;
    const startMs = performance.now();
    const loop = async () => {
      for (; performance.now() - startMs < forMs; calls++) await call();
    };
    await Promise.all(Array.from({ length: inFlight }, loop));
    return (calls * 1000) / (performance.now() - startMs);
  };
  await run(durationMs / 2);
  return run(durationMs);
}
