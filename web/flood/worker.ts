import { createLimiter } from 'tidegate';
import { CAP_BYTES, CLIENTS, type Progress } from './progress.js';

const STEP = 10_000;
const LIMIT = 5;

const limiter = createLimiter({ limit: LIMIT, window: '1h', maxMemory: CAP_BYTES });
for (let call = 0; call <= LIMIT; call++) limiter.consume('offender');

let clients = 0;
let decidingMs = 0;

// The page asks for each step, so that it can draw the last one first.
addEventListener('message', () => {
  const keys = Array.from({ length: STEP }, () => `client-${clients++}`);
  const startMs = performance.now();
  for (const key of keys) limiter.consume(key);
  decidingMs += performance.now() - startMs;
  const { memoryBytes, evictions } = limiter.stats();
  // A peek leaves no trace, so it does not help the limiter to remember.
  const isOffenderRefused = !limiter.peek('offender').allowed;
  postMessage({
    clients,
    memoryBytes,
    evictions,
    isOffenderRefused,
    decidingMs,
  } satisfies Progress);
  if (clients >= CLIENTS) close();
});
