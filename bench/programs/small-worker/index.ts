import { withRateLimit } from 'tidegate/http';
import { createLimiter } from 'tidegate/limiter';

const limiter = createLimiter({ limit: 5, window: '60s', store: 'memory' });

export default { fetch: withRateLimit(() => new Response('ok'), { limiter }) };
