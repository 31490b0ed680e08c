import { setTimeout as sleep } from 'node:timers/promises';

export async function until(condition, timeoutMs = 30_000) {
  for (const startMs = Date.now(); !(await condition()); await sleep(25)) {
    if (Date.now() - startMs > timeoutMs) throw new Error(`Still false: ${condition}`);
  }
}
