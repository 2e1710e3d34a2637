import { Code } from "@connectrpc/connect";
import { setTimeout as sleep } from "node:timers/promises";
import { GrokdError } from "./errors.js";

// A service that has never answered is more likely absent than restarting. This is also how long
// a cancelled caller is kept waiting for one.
export const BRIEF_MS = 2000;
const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 1000;

/** How long a client waits for its service. */
export class Patience {
  ms: number;

  constructor(private readonly onceAnsweredMs: number) {
    this.ms = Math.min(onceAnsweredMs, BRIEF_MS);
  }

  noteAnswer(): void {
    this.ms = this.onceAnsweredMs;
  }

  /** Calls until the service is available. */
  async retry<T>(call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const backoff = new Backoff(this);
    for (;;) {
      try {
        const response = await call();
        this.noteAnswer();
        return response;
      } catch (error) {
        await backoff.pauseAfter(error, signal);
      }
    }
  }
}

/** The pauses between the attempts of one call. */
export class Backoff {
  #waitedMs = 0;

  constructor(private readonly patience: Patience) {}

  noteAnswer(): void {
    this.patience.noteAnswer();
    this.#waitedMs = 0;
  }

  /** Throws `error` if another attempt would not help, or patience has run out. */
  async pauseAfter(error: unknown, signal?: AbortSignal): Promise<void> {
    if (!(error instanceof GrokdError)) throw error;
    // The service refuses such a request before it does anything with it.
    const isOverloaded = error.reason === "OVERLOADED";
    if (isOverloaded) this.patience.noteAnswer();
    const mayPass = isOverloaded || error.code === Code.Unavailable;
    if (!mayPass || this.#waitedMs >= this.patience.ms) throw error;
    const jitter = (1 + Math.random()) / 2;
    const delayMs = Math.min(Math.max(this.#waitedMs, FIRST_DELAY_MS), MAX_DELAY_MS) * jitter;
    this.#waitedMs += delayMs;
    await sleep(delayMs, undefined, { signal }).catch(() => {
      signal?.throwIfAborted();
    });
  }
}
