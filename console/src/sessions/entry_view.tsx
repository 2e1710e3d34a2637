import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useState } from "preact/hooks";
import { v1 } from "../api/sdk.js";
import { exactSpan, excerpt, spend, words } from "../text/format.js";
import { fromTerminal } from "../text/visible.js";
import { Badge } from "../ui/badge.js";
import { Icon } from "../ui/icon.js";
import { Clamped, Markdown } from "../ui/long_text.js";
import { Link } from "../ui/page.js";
import { Relative } from "../ui/time.js";
import { ToolView } from "./tool_view.js";
import type { Entry, Note, Prompt, RawLine } from "./transcript.js";

function PromptView({ prompt: { turn, text, caller, time, isQueued } }: { prompt: Prompt }) {
  return (
    <div class="prompt">
      <header>
        <h2>Turn {turn}</h2>
        {isQueued && <Badge state="QUEUED" />}
        <span>{caller}</span>
        <Relative time={time} />
      </header>
      <Clamped text={text} keep="start" />
    </div>
  );
}

function ThoughtView({ text }: { text: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <div class="thought">
      <button class="fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon name="chevron" />
        Thinking
      </button>
      {isOpen && <Markdown text={text} />}
    </div>
  );
}

function NoteView({ note: { text, isBad, link } }: { note: Note }) {
  return (
    <div class={isBad ? "note bad" : "note"}>
      {link ? <Link {...link}>{excerpt(text)}</Link> : <Clamped text={text} keep="start" />}
    </div>
  );
}

/** Why a turn failed. The stop reason ERROR says nothing, so then it is the error's kind. */
function describeFailure(stopReason: v1.StopReason, { kind }: v1.TurnError): string {
  if (kind === v1.ErrorKind.QUOTA) return "Credit or spending limit used up";
  if (stopReason !== v1.StopReason.ERROR) return words(v1.StopReason[stopReason]);
  return kind === v1.ErrorKind.UNSPECIFIED ? "" : words(v1.ErrorKind[kind]);
}

function EndingView({ turn }: { turn: v1.Turn }) {
  const { startTime, endTime, error, stopReason } = turn;
  const pending = turn.pendingJobs.length;
  const facts = [
    `Turn ${turn.turn}`,
    pending > 0 && `${pending} ${pending === 1 ? "job" : "jobs"} pending`,
    error && describeFailure(stopReason, error),
    startTime && endTime && exactSpan(timestampMs(endTime) - timestampMs(startTime)),
    spend(turn.usage),
  ];
  return (
    <div class="ending">
      <p>
        <Badge state={v1.TurnState[turn.state]} />
        {facts.filter(Boolean).join(" · ")}
      </p>
      {error && (
        <div class="callout bad">
          <Clamped text={fromTerminal(error.message)} keep="start" />
        </div>
      )}
    </div>
  );
}

export function EntryView({ item }: { item: Entry }) {
  switch (item.type) {
    case "prompt":
      return <PromptView prompt={item} />;
    case "text":
      return (
        <div class="message">
          {item.subagentId && <span class="tag">subagent</span>}
          <Markdown text={item.text} />
        </div>
      );
    case "thought":
      return <ThoughtView text={item.text} />;
    case "tool":
      return <ToolView call={item} />;
    case "note":
      return <NoteView note={item} />;
    case "retracted":
      return null;
    case "ending":
      return <EndingView turn={item.turn} />;
  }
}

export function RawLineView({ item: { sequence, text } }: { item: RawLine }) {
  return (
    <div class="raw-line">
      <span class="muted">{sequence?.toString()}</span>
      <Clamped text={text} keep="start" />
    </div>
  );
}
