import { create, fromBinary, type DescService, type MessageInitShape } from "@bufbuild/protobuf";
import { createClient, type Client as Stub } from "@connectrpc/connect";
import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import { GrokdError } from "./errors.js";
import { flatten } from "./flatten.js";
import * as v1 from "./gen/index.js";
import { Backoff, BRIEF_MS, Patience } from "./retry.js";
import { resolveEndpoint, type Settings } from "./settings.js";
import { openTransport } from "./transport.js";
import { TurnFilter } from "./turn_filter.js";

export interface CallOptions {
  /** Aborting it makes the call throw the signal's reason. */
  signal?: AbortSignal;
}

export interface RunOptions extends CallOptions {
  /** Decides on each tool call that needs approval. With it, `run` ignores `yieldAfter`. */
  onApproval?: (approval: v1.Approval) => v1.Decision | Promise<v1.Decision>;
}

type RunInit = string | MessageInitShape<typeof v1.RunRequestSchema>;
type EventsInit = MessageInitShape<typeof v1.EventsRequestSchema>;
type WaitInit = MessageInitShape<typeof v1.WaitRequestSchema>;
type Payload = v1.ReadPayloadRequest["payload"];

// By default a turn outlives its service by 2 minutes, and this is longer.
const DEFAULT_RETRY_MS = 150_000;
// How long a cancelled caller waits for an answer from Start or Stop.
const GRACE_MS = 10_000;

/**
 * A connection to grokd. It is made at the first call, and keeps no idle process alive.
 *
 * The methods wait out a dropped connection or a restart, and give cut payloads whole. For any
 * other call use `stub` or `service`, which send the credentials and throw GrokdError, but do not
 * retry.
 */
export class Client {
  readonly stub: Stub<typeof v1.GrokService>;
  readonly #transport: ReturnType<typeof openTransport>;
  readonly #patience: Patience;

  constructor(settings: Settings = {}) {
    this.#transport = openTransport(resolveEndpoint(settings));
    this.#patience = new Patience(settings.retryMs ?? DEFAULT_RETRY_MS);
    this.stub = this.service(v1.GrokService);
  }

  /** The stub of any of grokd's services. */
  service<S extends DescService>(service: S): Stub<S> {
    return createClient(service, this.#transport);
  }

  /** Disconnects. Calls in progress fail, and their turns go on. */
  close(): void {
    this.#transport.close();
  }

  /**
   * Runs a turn to its end, or until `yieldAfter`. Aborting stops the turn. Unless the request has
   * `detachJobs`, it goes on through the wake-ups that the turn's jobs cause, and gives the last.
   */
  async run(request: RunInit, { onApproval, ...options }: RunOptions = {}): Promise<v1.Turn> {
    if (onApproval) return this.#runAsking(request, onApproval, options);
    const { sessionId, turn } = await this.start(request, options);
    const timeout = typeof request === "string" ? undefined : request.yieldAfter;
    try {
      return await this.wait({ sessionId, turn, timeout, settled: settles(request) }, options);
    } catch (error) {
      if (options.signal?.aborted) await this.#abandon(sessionId, turn);
      throw error;
    }
  }

  /** Runs a turn and yields its events and its wake-ups'. Aborting or leaving stops the turn. */
  stream(request: RunInit, options: CallOptions = {}): AsyncIterableIterator<v1.Event> {
    return flatten(this.#ownedBatches(request, options), options.signal);
  }

  /** Starts a turn that goes on whatever becomes of the caller, once this has returned. */
  async start(request: RunInit, { signal }: CallOptions = {}): Promise<v1.StartResponse> {
    signal?.throwIfAborted();
    const fields = typeof request === "string" ? { prompt: request } : request;
    const prepared = { ...fields, requestId: fields.requestId || randomUUID() };
    // An abort lets the call finish, because only the answer says which turn to stop.
    const late = new AbortController();
    const abortLater = () => {
      setTimeout(() => {
        late.abort(signal?.reason);
      }, GRACE_MS).unref();
    };
    signal?.addEventListener("abort", abortLater);
    const started = await this.#patience
      .retry(() => this.stub.start(prepared, { signal: late.signal }), signal)
      .finally(() => signal?.removeEventListener("abort", abortLater));
    if (signal?.aborted) {
      await this.#abandon(started.sessionId, started.turn);
      throw signal.reason;
    }
    return started;
  }

  /** A turn, by default the newest, when it has ended or `settled`, or after `timeout`. */
  async wait(request: WaitInit, options: CallOptions = {}): Promise<v1.Turn> {
    const turn = await this.#patience.retry(() => this.stub.wait(request, options), options.signal);
    return this.#wholeTurn(turn, options);
  }

  /** Yields all events of a turn, by default the newest. It never stops the turn. */
  follow(
    which: { sessionId: string; turn?: number },
    options: CallOptions = {},
  ): AsyncIterableIterator<v1.Event> {
    return flatten(this.#followedBatches(which.sessionId, which.turn, options), options.signal);
  }

  /** Yields the events of a session, or of the feed, with no gap and no repeat. */
  events(request: EventsInit, options: CallOptions = {}): AsyncIterableIterator<v1.Event> {
    return flatten(this.#batches(request, undefined, options), options.signal);
  }

  /** Yields the sessions of every page, newest first. */
  async *sessions(
    request: MessageInitShape<typeof v1.ListSessionsRequestSchema> = {},
    options: CallOptions = {},
  ): AsyncGenerator<v1.Session, void> {
    const list = (pageToken: string) => this.stub.listSessions({ ...request, pageToken }, options);
    for await (const page of this.#pages(list, request.pageToken, options)) yield* page.sessions;
  }

  /** Yields a session's turns from every page, oldest first. */
  async *turns(
    request: MessageInitShape<typeof v1.ListTurnsRequestSchema>,
    options: CallOptions = {},
  ): AsyncGenerator<v1.Turn, void> {
    const list = (pageToken: string) => this.stub.listTurns({ ...request, pageToken }, options);
    for await (const page of this.#pages(list, request.pageToken, options)) {
      for (const turn of page.turns) yield await this.#wholeTurn(turn, options);
    }
  }

  async #runAsking(
    request: RunInit,
    onApproval: NonNullable<RunOptions["onApproval"]>,
    options: CallOptions,
  ): Promise<v1.Turn> {
    const fields = typeof request === "string" ? { prompt: request } : request;
    const { sessionId, turn, cursor } = await this.start({ ...fields, askApproval: true }, options);
    try {
      const selection = { sessionId, after: cursor, skipDeltas: true };
      const filter = new TurnFilter(turn, settles(request));
      for await (const events of this.#batches(selection, filter, options)) {
        for (const { kind } of events) {
          if (kind.case !== "approvalRequested") continue;
          const { approvalId } = kind.value;
          const decision = await onApproval(kind.value);
          const approve = () => this.stub.approve({ sessionId, approvalId, decision }, options);
          await this.#patience.retry(approve, options.signal).catch(unlessAnswered);
        }
      }
      return await this.wait({ sessionId, turn, settled: filter.settles }, options);
    } catch (error) {
      if (!(error instanceof GrokdError)) await this.#abandon(sessionId, turn);
      throw error;
    }
  }

  async *#pages<Page extends { nextPageToken: string }>(
    list: (token: string) => Promise<Page>,
    first: string | undefined,
    { signal }: CallOptions,
  ) {
    let token = first ?? "";
    do {
      const page = await this.#patience.retry(() => list(token), signal);
      yield page;
      token = page.nextPageToken;
    } while (token);
  }

  async *#ownedBatches(request: RunInit, options: CallOptions) {
    const { sessionId, turn, cursor } = await this.start(request, options);
    let isWanted = false;
    try {
      const filter = new TurnFilter(turn, settles(request));
      yield* this.#batches({ sessionId, after: cursor }, filter, options);
      isWanted = true;
    } catch (error) {
      isWanted = error instanceof GrokdError;
      throw error;
    } finally {
      if (!isWanted) await this.#abandon(sessionId, turn);
    }
  }

  async *#followedBatches(sessionId: string, turn: number | undefined, options: CallOptions) {
    const look = () => this.stub.wait({ sessionId, turn, timeout: {} }, options);
    const found = await this.#patience.retry(look, options.signal);
    yield* this.#batches({ sessionId, after: found.cursor }, new TurnFilter(found.turn), options);
  }

  /** The events that `filter` picks, or with none all that `init` asks for. */
  async *#batches(init: EventsInit, filter: TurnFilter | undefined, { signal }: CallOptions) {
    const request = { ...create(v1.EventsRequestSchema, init) };
    // The session is idle while its jobs run.
    if (filter?.settles) request.until = v1.Until.FOREVER;
    const backoff = new Backoff(this.#patience);
    for (;;) {
      // Connect does not end a call when its reader leaves.
      const left = new AbortController();
      const call = { signal: signal ? AbortSignal.any([signal, left.signal]) : left.signal };
      try {
        let hasSettled = false;
        for await (const response of this.stub.events(request, call)) {
          backoff.noteAnswer();
          const events = filter ? filter.take(response) : response.events;
          // ReadPayload has none of the feed's events.
          for (const event of request.sessionId ? events.filter((e) => e.truncated) : []) {
            const payload: Payload = { case: "sequence", value: event.sequence };
            restore(event, await this.#read(request.sessionId, payload, call));
          }
          yield events;
          if (filter?.isDone) return;
          request.after = response.cursor;
          if (request.until !== v1.Until.FOREVER || !filter?.shouldAsk(response)) continue;
          const { sessionId } = request;
          const now = { sessionId, turn: filter.turn, settled: true, timeout: {} };
          hasSettled = (await this.stub.wait(now, call)).endTime !== undefined;
          if (hasSettled) break;
        }
        if (!hasSettled) return;
        request.until = v1.Until.NOW; // Only the events that are stored are left to read.
      } catch (error) {
        await backoff.pauseAfter(error, signal);
      } finally {
        left.abort();
      }
    }
  }

  async #wholeTurn(turn: v1.Turn, options: CallOptions): Promise<v1.Turn> {
    if (!turn.truncated) return turn;
    const result = await this.#read(turn.sessionId, { case: "turn", value: turn.turn }, options);
    return { ...turn, result: result.toString(), truncated: false };
  }

  async #read(sessionId: string, payload: Payload, options: CallOptions): Promise<Buffer> {
    const request = { sessionId, payload, offset: 0n };
    const parts = [];
    for (;;) {
      const read = () => this.stub.readPayload(request, options);
      const { data, totalSize } = await this.#patience.retry(read, options.signal);
      parts.push(data);
      request.offset += BigInt(data.length);
      if (request.offset >= totalSize) return Buffer.concat(parts);
    }
  }

  async #abandon(sessionId: string, turn: number): Promise<void> {
    const stop = () => this.stub.stop({ sessionId, turn }, { timeoutMs: GRACE_MS });
    // To throw would hide the caller's own cancellation.
    await new Patience(BRIEF_MS).retry(stop).catch((error: unknown) => {
      process.emitWarning(`a cancelled turn may still be running: ${String(error)}`);
    });
  }
}

function settles(request: RunInit): boolean {
  return typeof request === "string" || !request.detachJobs;
}

/** A request may have expired, or been answered by another caller or an earlier attempt. */
function unlessAnswered(error: unknown): void {
  if (!(error instanceof GrokdError) || error.reason !== "APPROVAL_NOT_PENDING") throw error;
}

function restore(event: v1.Event, whole: Buffer): void {
  if (!event.line.case) {
    Object.assign(event, fromBinary(v1.EventSchema, whole));
    return;
  }
  event.truncated = false;
  event.line = isUtf8(whole)
    ? { case: "raw", value: whole.toString() }
    : { case: "rawBytes", value: whole };
}
