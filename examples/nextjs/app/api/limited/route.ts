import { limitedRoute } from '../../../../routes/limited';

// One process, and the socket's address from instrumentation.ts. Add a store for many instances.
export const GET = limitedRoute({ store: 'memory' });
