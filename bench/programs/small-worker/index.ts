import { createLimiter } from 'tidegate';
import { withRateLimit } from 'tidegate/http';

const limiter = createLimiter({ limit: 5, window: '60s', store: 'memory' });

export default { fetch: withRateLimit(() => new Response('ok'), { limiter }) };
