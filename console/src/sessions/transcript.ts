// Turns a session's events into the rows that a person reads.

import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { signal } from "@preact/signals";
import type { EventReader } from "../api/follow.js";
import { v1 } from "../api/sdk.js";
import { words } from "../text/format.js";
import { Rows } from "../ui/log.js";

// As much as `tool_finished` can bring.
const MAX_OUTPUT_LENGTH = 1 << 20;

const BAD_NOTICES = [
  v1.NoticeKind.ERROR,
  v1.NoticeKind.BACKGROUND_KILLED,
  v1.NoticeKind.WAKE_UP_DROPPED,
];

export interface Prompt {
  type: "prompt";
  turn: number;
  text: string;
  caller: string;
  time: Timestamp | undefined;
  isQueued: boolean;
}

export interface Speech {
  type: "text" | "thought";
  text: string;
  subagentId: string;
}

export interface ToolCall {
  type: "tool";
  start: v1.ToolStarted;
  end?: v1.ToolFinished;
  /** How a command that the call left in the background ended. */
  exit?: { failed: boolean; exitCode?: number | undefined };
  output: string;
  /** For an approval. */
  isWaiting?: boolean;
}

export interface Note {
  type: "note";
  text: string;
  isBad?: boolean;
  link?: { to: "jobs" | "goals"; id: string };
}

/** Takes the place of a retracted message, so that the rows after it keep their indexes. */
const RETRACTED = { type: "retracted" } as const;

export type Entry =
  Prompt | Speech | ToolCall | Note | typeof RETRACTED | { type: "ending"; turn: v1.Turn };

/** A view of a session's log. */
abstract class SessionLog<Row> implements EventReader {
  readonly rows = new Rows<Row>();
  /** Whether it has all that had happened when it was opened. */
  readonly isLoaded = signal(false);
  cursor = 0n;

  take({ events, cursor, caughtUp }: v1.EventsResponse): void {
    for (const event of events) this.add(event);
    this.cursor = cursor;
    if (caughtUp) this.isLoaded.value = true;
    if (events.length > 0) this.rows.changed();
  }

  relocate({ min }: { min: bigint }): void {
    if (this.cursor >= min) throw new Error("This session has been replaced. Reload the page.");
    this.rows.items.push(this.remark(`Events ${this.cursor + 1n} to ${min} have expired.`));
    this.cursor = min;
  }

  protected abstract add(event: v1.Event): void;
  protected abstract remark(text: string): Row;
}

export interface RawLine {
  sequence?: bigint;
  text: string;
}

export class RawLines extends SessionLog<RawLine> {
  protected add({ sequence, line, truncated }: v1.Event): void {
    const text = line.case === "raw" ? line.value : new TextDecoder().decode(line.value);
    this.rows.items.push({ sequence, text });
    if (truncated) this.rows.items.push(this.remark(describeCut(sequence)));
  }

  protected remark(text: string): RawLine {
    return { text };
  }
}

function describeCut(sequence: bigint): string {
  return `Event ${sequence} is shown cut at 1 MiB. ReadPayload gives it whole.`;
}

export class Transcript extends SessionLog<Entry> {
  readonly plan = signal<v1.PlanEntry[]>([]);
  readonly goal = signal<v1.Goal>();
  /** What the running turn has spent so far, which its session does not count yet. */
  readonly runningTokens = signal(0n);
  /** The running turn's requests, which unlike those of Status are not cut at 16 KiB. */
  readonly approvals = new Map<string, v1.Approval>();

  // The rows that later events add to: by speaker, tool call and turn.
  readonly #speaking = { text: new Map<string, number>(), thought: new Map<string, number>() };
  readonly #tools = new Map<string, number>();
  readonly #queued = new Map<number, number>();
  /** By speaker, the rows of the message that is not complete yet. A tool call can split it. */
  readonly #incomplete = new Map<string, number[]>();
  /** The row of the agent's latest text in the running turn. */
  #lastText: number | undefined;

  protected remark(text: string): Entry {
    return { type: "note", text };
  }

  protected add(event: v1.Event): void {
    const { kind } = event;
    switch (kind.case) {
      case "textDelta":
      case "thoughtDelta":
        this.#speak(kind.case === "textDelta" ? "text" : "thought", kind.value);
        break;
      case "messageComplete":
        // Its deltas are there already, so nothing is lost if it was cut.
        this.#completeMessage(kind.value);
        return;
      case "toolStarted":
        this.#fallSilent(kind.value.subagentId);
        this.#tools.set(
          kind.value.toolCallId,
          this.#push({ type: "tool", start: kind.value, output: "" }),
        );
        break;
      case "toolOutput":
        this.#addOutput(kind.value);
        break;
      case "toolFinished":
        this.#changeTool(kind.value.toolCallId, ({ output }) => ({
          end: kind.value,
          output: kind.value.output || output,
        }));
        break;
      case "commandFinished": {
        const { toolCallId, command, failed, exitCode } = kind.value;
        this.#changeTool(toolCallId, () => ({ exit: kind.value }));
        const how = !failed ? "succeeded" : exitCode ? `exited with ${exitCode}` : "failed";
        this.#push({ type: "note", text: `Background command ${how}: ${command}`, isBad: failed });
        break;
      }
      case "usage":
        this.runningTokens.value += kind.value.totalTokens;
        break;
      case "plan":
        this.plan.value = kind.value.entries;
        break;
      case "turnQueued":
      case "turnStarted":
        this.#addPrompt(event, kind.value, kind.case === "turnQueued");
        break;
      case "turnFinished":
        this.#endTurn(kind.value);
        break;
      case "approvalRequested":
        this.#changeTool(kind.value.toolCallId, () => ({ isWaiting: true }));
        this.approvals.set(kind.value.approvalId, { ...kind.value, truncated: event.truncated });
        break;
      default:
        this.#addNote(event);
    }
    if (event.truncated) this.#push(this.remark(describeCut(event.sequence)));
  }

  #push(entry: Entry): number {
    return this.rows.items.push(entry) - 1;
  }

  #speak(type: Speech["type"], { text, subagentId }: v1.Delta): void {
    const index = this.#speaking[type].get(subagentId);
    if (index === undefined) {
      const row = this.#push({ type, text, subagentId });
      this.#speaking[type].set(subagentId, row);
      this.#incomplete.set(subagentId, [...(this.#incomplete.get(subagentId) ?? []), row]);
      if (type === "text" && !subagentId) this.#lastText = row;
    } else {
      const before = this.rows.items[index] as Speech;
      this.rows.items[index] = { type, text: before.text + text, subagentId };
    }
  }

  #completeMessage({ subagentId, retracted }: v1.MessageComplete): void {
    if (retracted) {
      for (const row of this.#incomplete.get(subagentId) ?? []) this.rows.items[row] = RETRACTED;
    }
    this.#incomplete.delete(subagentId);
    this.#fallSilent(subagentId);
  }

  #fallSilent(subagentId: string): void {
    this.#speaking.text.delete(subagentId);
    this.#speaking.thought.delete(subagentId);
  }

  #changeTool(id: string, change: (call: ToolCall) => Partial<ToolCall>): void {
    const index = this.#tools.get(id);
    if (index === undefined) return;
    const call = this.rows.items[index] as ToolCall;
    this.rows.items[index] = { ...call, ...change(call) };
  }

  #addOutput({ toolCallId, text, skippedBytes }: v1.ToolOutput): void {
    this.#changeTool(toolCallId, (call) => {
      const followsResult = call.output !== "" && call.output === call.end?.output;
      const gap = skippedBytes
        ? `\n[${skippedBytes} bytes not shown]\n`
        : followsResult
          ? "\n"
          : "";
      const output = call.output + gap + text;
      if (output.length <= 2 * MAX_OUTPUT_LENGTH) return { output };
      return { output: `[earlier output not shown]\n${output.slice(-MAX_OUTPUT_LENGTH)}` };
    });
  }

  #addPrompt({ turn, time }: v1.Event, asked: v1.TurnQueued | v1.TurnStarted, isQueued: boolean) {
    const { prompt: text, caller } = asked;
    const waited = this.#queued.get(turn);
    if (waited !== undefined) this.rows.items[waited] = this.remark(`Turn ${turn} was queued.`);
    this.#queued.delete(turn);
    const index = this.#push({ type: "prompt", turn, text, caller, time, isQueued });
    if (isQueued) this.#queued.set(turn, index);
  }

  /** A headless turn does not mark every retry, but its result tells where the answer begins. */
  #dropTextBeforeAnswer({ state, result, truncated }: v1.Turn): void {
    if (this.#lastText === undefined || state !== v1.TurnState.SUCCEEDED || truncated) return;
    const last = this.rows.items[this.#lastText];
    if (last?.type === "text" && result.trim() && last.text.endsWith(result)) {
      this.rows.items[this.#lastText] = { ...last, text: result };
    }
  }

  #endTurn(turn: v1.Turn): void {
    // One that ends in the queue leaves the running turn as it is.
    if (!this.#queued.delete(turn.turn)) {
      this.#dropTextBeforeAnswer(turn);
      this.#lastText = undefined;
      this.#speaking.text.clear();
      this.#speaking.thought.clear();
      this.#incomplete.clear();
      this.#tools.clear();
      this.approvals.clear();
      this.runningTokens.value = 0n;
    }
    const last = this.rows.items.at(-1);
    if (last?.type === "note" && last.text === turn.error?.message) this.rows.items.pop();
    this.#push({ type: "ending", turn: { ...turn, result: "" } });
  }

  #addNote({ kind }: v1.Event): void {
    const note = (text: string, more?: Partial<Note>) =>
      this.#push({ type: "note", text, ...more });
    switch (kind.case) {
      case "notice": {
        const { message, subagentId } = kind.value;
        if (kind.value.kind === v1.NoticeKind.RETRY) this.#fallSilent(subagentId);
        const isBad = BAD_NOTICES.includes(kind.value.kind);
        note(message || words(v1.NoticeKind[kind.value.kind]), { isBad });
        break;
      }
      case "approvalResolved": {
        const { approvalId, decision, caller } = kind.value;
        const {
          name: tool = "The call",
          toolCallId = "",
          grant,
        } = this.approvals.get(approvalId) ?? {};
        this.#changeTool(toolCallId, () => ({ isWaiting: false }));
        const verb = decision === v1.Decision.DENY ? "denied" : "allowed";
        const scope = decision === v1.Decision.ALLOW_FOR_SESSION ? " for the session" : "";
        const subject = (scope && grant) || tool;
        note(`${subject} was ${verb}${scope}${caller ? ` by ${caller}` : ": nobody answered"}.`);
        break;
      }
      case "jobStarted":
      case "jobFinished": {
        const { jobId, state, command } = kind.value;
        const what =
          kind.case === "jobStarted" ? "started" : words(v1.JobState[state]).toLowerCase();
        note(`Job ${what}: ${command}`, {
          isBad: [v1.JobState.FAILED, v1.JobState.TIMED_OUT, v1.JobState.LOST].includes(state),
          link: { to: "jobs", id: jobId },
        });
        break;
      }
      case "reminderDue":
        note(`Reminder: ${kind.value.text}`);
        break;
      case "goalChanged": {
        const { state, sessionId } = kind.value;
        if (state !== this.goal.value?.state) {
          const link = { to: "goals", id: sessionId } as const;
          note(`Goal: ${words(v1.GoalState[state]).toLowerCase()}`, { link });
        }
        this.goal.value = kind.value;
        break;
      }
      case "goalCleared":
        this.goal.value = undefined;
        note("The goal was cleared.");
        break;
      default:
    }
  }
}
