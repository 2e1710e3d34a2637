import { structuredPatch } from "diff";
import { useMemo, useState } from "preact/hooks";
import type { v1 } from "../api/sdk.js";
import { plural } from "../text/format.js";
import { Path } from "../ui/page.js";

const SHOWN_LINES = 30;
// Finding the shortest diff takes quadratic time.
const MAX_EDITS = 500;
const LOOKS: Record<string, string> = { "+": "added", "-": "removed", "⋯": "muted" };

/** The lines of a unified diff, each with its sign. */
function linesOf({ oldText, newText }: v1.Diff): string[] {
  // The texts are mostly fragments of a file, whose last newline means nothing, unless it is
  // all that has changed.
  const isNewlineOnly = oldText === `${newText}\n` || newText === `${oldText}\n`;
  const [before = "", after = ""] = [oldText, newText].map((text) =>
    isNewlineOnly || text === "" || text.endsWith("\n") ? text : `${text}\n`,
  );
  const options = { context: 3, maxEditLength: MAX_EDITS };
  const patch = structuredPatch("", "", before, after, "", "", options);
  if (patch) return patch.hunks.flatMap(({ lines }, index) => (index ? ["⋯", ...lines] : lines));
  const signed = (sign: string, text: string) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => sign + line);
  return [...signed("-", before), ...signed("+", after)];
}

export function DiffView({ diff }: { diff: v1.Diff }) {
  const [shown, setShown] = useState(SHOWN_LINES);
  const lines = useMemo(() => linesOf(diff), [diff]);
  const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
  return (
    <div class="diff">
      <header>
        <Path>{diff.path}</Path>
        <span class="good">+{count("+")}</span>
        <span class="bad">−{count("-")}</span>
      </header>
      {lines.slice(0, shown).map((line) => (
        <pre
          class={LOOKS[line.charAt(0)]}
        >{`${line.charAt(0)} ${line.slice(1).replace(/\r$/, "")}`}</pre>
      ))}
      {lines.length > shown && (
        <button class="more" onClick={() => setShown(shown + 1000)}>
          Show more ({plural(lines.length - shown, "line")})
        </button>
      )}
    </div>
  );
}
