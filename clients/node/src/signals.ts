/** Cancellation. One signal may serve thousands of calls, so it gets one listener for them all. */

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** A longer delay overflows Node's timers, which then fire at once. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** Calls `listener` on abort, at once if that has happened. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => {};
  const set = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, set);
    signal.addEventListener("abort", () => set.forEach((each) => each()), { once: true });
  }
  set.add(listener);
  return () => set.delete(listener);
}

/** Settles as `work` does, or rejects with the signal's reason. The work itself goes on. */
export async function abortable<T>(work: T, signal?: AbortSignal): Promise<Awaited<T>> {
  let forget = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    forget = onAbort(signal, () => reject(signal?.reason as Error));
  });
  try {
    return await Promise.race([aborted, work]);
  } finally {
    forget();
  }
}

/** Waits for `work`, but no longer than `ms`. */
export async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const elapsed = new Promise((resolve) => (timer = setTimeout(resolve, ms)));
  await Promise.race([work, elapsed]).finally(() => clearTimeout(timer));
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return atMost(ms, abortable(new Promise(() => {}), signal));
}
