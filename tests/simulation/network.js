// The way from each instance to each shard, and the faults that can lie on it.
export const SHARD_COUNT = 3;

export class Network {
  /** Each has a kind, a time span, and perhaps the one shard or instance that it concerns. */
  faults = [];
  messageCount = 0;

  constructor(world) {
    this.world = world;
    this.longestDelayMs = world.chance.pick([1, 5, 40]);
  }

  /** Whether a fault has lain on this way at any time since `sinceMs`. */
  wasFaulty(instance, shard, sinceMs) {
    return this.faults.some((fault) => concerns(fault, instance, shard) && fault.endsMs >= sinceMs);
  }

  /** Runs `work` on the shard, and gives its result to the instance, unless a fault prevents it. */
  call(instance, shard, work, { mayDuplicate = false } = {}) {
    const { world } = this;
    const { chance } = world;
    this.messageCount++;
    return new Promise((resolve, reject) => {
      const faultOf = (kind) =>
        this.faults.find(
          (fault) =>
            fault.kind === kind && concerns(fault, instance, shard) && fault.endsMs > world.nowMs,
        );
      const travel = (arrive) => {
        const isLost = faultOf('partition') || (faultOf('flaky') && chance.happens(0.25));
        if (isLost) {
          const message = chance.pick(['read ECONNRESET', 'connect ETIMEDOUT', undefined]);
          const error = Object.assign(new Error(message), { retryable: /RESET/.test(message) });
          if (message) instance.after(chance.between(0, 1500), () => reject(error));
          return;
        }
        const slow = faultOf('slow');
        const extraMs = slow ? chance.between(0, Math.min(slow.endsMs - world.nowMs, 3000)) : 0;
        world.after(chance.between(1, this.longestDelayMs) + extraMs, arrive);
      };
      const serve = () => {
        const pause = faultOf('pause');
        if (pause) {
          world.after(pause.endsMs - world.nowMs, serve);
          return;
        }
        const result = work();
        travel(() => instance.receive(() => resolve(result)));
      };
      travel(serve);
      if (mayDuplicate && faultOf('flaky') && chance.happens(0.3)) {
        world.after(chance.between(0, 8000), () => travel(serve));
      }
    });
  }
}

const concerns = (fault, instance, shard) =>
  (fault.instance ?? instance) === instance && (fault.shard ?? shard) === shard;
