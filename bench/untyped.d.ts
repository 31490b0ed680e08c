declare module '@fastify/rate-limit/store/LocalStore.js' {
  export default class LocalStore {
    constructor(continueExceeding: boolean, exponentialBackoff: boolean, cache: number);
    incr(
      key: string,
      done: (error: null, result: object) => void,
      windowMs: number,
      max: number,
    ): void;
    decr: LocalStore['incr'];
  }
}

declare module 'ioredis-mock' {
  export { Redis as default } from 'ioredis';
}
