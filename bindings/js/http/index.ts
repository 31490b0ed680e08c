export type { ClientOptions, Platform } from './client-address.js';
export { clientKey } from './client-key.js';
export { type HeaderStyle, rateLimitHeaders } from './headers.js';
export { type RateLimitOptions, withRateLimit } from './with-rate-limit.js';
