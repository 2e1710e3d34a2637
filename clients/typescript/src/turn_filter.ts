import * as v1 from "./gen/index.js";

/**
 * Picks one turn's events out of its session's. If `settles`, it also picks those of the turn's
 * jobs and wake-ups, and the notices between turns.
 */
export class TurnFilter {
  /** Whether the event that was taken last is known to be the final one. */
  isDone = false;
  readonly #turns: Set<number>;
  /** The callers that its wake-ups can have. */
  readonly #wakers = new Set<string>();
  #hasNews = false;

  constructor(
    readonly turn: number,
    readonly settles = false,
  ) {
    this.#turns = new Set([turn]);
  }

  /** The events that are wanted, of the next response. */
  take({ events, turn }: v1.EventsResponse): v1.Event[] {
    this.isDone = false; // A response comes again if its payloads could not be read.
    const last = events.at(-1);
    if (!last || !this.#turns.has(turn)) return events.filter((e) => !this.isDone && this.#take(e));
    this.#take(last); // Only the last can be its end.
    return events;
  }

  /**
   * Whether to ask the service, after `response`, if the turn has settled. Only it knows of a job
   * that will wake nobody, and of the turn's timeout.
   */
  shouldAsk({ events, caughtUp }: v1.EventsResponse): boolean {
    if (this.#wakers.size === 0 || !caughtUp || (events.length > 0 && !this.#hasNews)) return false;
    this.#hasNews = false;
    return true;
  }

  #take({ turn, kind }: v1.Event): boolean {
    this.#hasNews ||= turn === 0 || kind.case === "turnFinished";
    if (turn === 0) {
      const isOfJob = kind.case === "jobStarted" || kind.case === "jobFinished";
      return this.settles && (isOfJob ? this.#turns.has(kind.value.turn) : kind.case === "notice");
    }
    if (kind.case === "turnQueued" && this.#wakers.has(kind.value.caller)) this.#turns.add(turn);
    if (kind.case === "turnFinished" && this.#turns.has(turn)) {
      for (const jobId of kind.value.pendingJobs) this.#wakers.add(`job:${jobId}`);
      const hasSucceeded = kind.value.state === v1.TurnState.SUCCEEDED;
      this.isDone = !this.settles || this.#wakers.size === 0 || !hasSucceeded;
    }
    return this.#turns.has(turn);
  }
}
