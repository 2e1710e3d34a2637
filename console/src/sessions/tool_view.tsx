import { durationMs } from "@bufbuild/protobuf/wkt";
import { useMemo, useState } from "preact/hooks";
import { exactSpan, excerpt } from "../text/format.js";
import { fromTerminal } from "../text/visible.js";
import { Badge } from "../ui/badge.js";
import { Icon } from "../ui/icon.js";
import { Clamped } from "../ui/long_text.js";
import { DiffView } from "./diff_view.js";
import { SearchView } from "./search_view.js";
import type { ToolCall } from "./transcript.js";

// The arguments that say most about a call, in the order of preference.
const SUBJECTS =
  "command file_path target_file pattern query target_directory url path description";

/** A call's arguments, each as text. */
export function argumentsOf(inputJson: string): Map<string, string> {
  try {
    const entries = Object.entries(JSON.parse(inputJson) as Record<string, unknown>);
    const asText = (value: unknown) =>
      typeof value === "string" ? value : JSON.stringify(value, null, 2);
    return new Map(entries.map(([name, value]) => [name, asText(value)]));
  } catch {
    return new Map(inputJson ? [["input", inputJson]] : []); // It was cut.
  }
}

function Outcome({ call: { end, exit, isWaiting } }: { call: ToolCall }) {
  if (!end) return <Badge state={isWaiting ? "NEEDS_APPROVAL" : "RUNNING"} />;
  if (end.inBackground && !end.failed && !exit) return <Badge state="IN_BACKGROUND" />;
  const { failed, exitCode } = exit ?? end;
  const failure = end.interrupted ? "Interrupted" : exitCode ? `Exit ${exitCode}` : "Failed";
  const ms = end.duration && !exit ? durationMs(end.duration) : 0;
  return (
    <>
      {ms >= 100 && <span class="muted">{exactSpan(ms)}</span>}
      {failed ? <span class="badge bad">{failure}</span> : <Icon name="check" />}
    </>
  );
}

/** Commands, edits, searches and failures are open until the reader says otherwise. */
export function ToolView({ call }: { call: ToolCall }) {
  const { start, end, output } = call;
  const [chosen, setOpen] = useState<boolean>();
  const [showsInput, setShowsInput] = useState(false);
  const input = useMemo(() => argumentsOf(start.inputJson), [start]);
  const search = end?.search;
  const argument = SUBJECTS.split(" ").flatMap((name) => input.get(name) ?? [])[0];
  const subject = argument ?? search?.query ?? "";
  const diffs = end?.diffs ?? [];
  const isCommand = start.kind === "execute";
  const isOpen =
    chosen ?? (diffs.length > 0 || !!search || (output !== "" && (isCommand || !!end?.failed)));
  return (
    <div class="tool">
      <button class="fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <Icon name="chevron" />
        <strong>{start.name}</strong>
        <code>{excerpt(subject)}</code>
        {start.subagentId && <span class="tag">subagent</span>}
        <Outcome call={call} />
      </button>
      {isOpen && (
        <div class="tool-body">
          {diffs.map((diff) => (
            <DiffView diff={diff} />
          ))}
          {search && <SearchView search={search} />}
          {output && <Clamped text={fromTerminal(output)} keep={isCommand ? "end" : "start"} />}
          <button
            class="more"
            aria-expanded={showsInput}
            onClick={() => setShowsInput(!showsInput)}
          >
            {showsInput ? "Hide arguments" : "Show arguments"}
          </button>
          {showsInput && (
            <dl class="arguments">
              {[...input].map(([name, value]) => (
                <div>
                  <dt>{name}</dt>
                  <dd>
                    <Clamped text={value} keep="start" />
                  </dd>
                </div>
              ))}
            </dl>
          )}
        </div>
      )}
    </div>
  );
}
