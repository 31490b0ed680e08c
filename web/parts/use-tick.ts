import { useEffect, useReducer } from 'preact/hooks';

const TICK_MS = 250;

/** Draws a component again and again while time matters to it. */
export function useTick(isRunning: boolean): void {
  const [, tick] = useReducer<number, void>((count) => count + 1, 0);
  useEffect(() => {
    if (!isRunning) return undefined;
    const timer = setInterval(() => tick(), TICK_MS);
    return () => clearInterval(timer);
  }, [isRunning]);
}
