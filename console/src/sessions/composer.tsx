// The two ways to send a turn: to the open session, and to a new one.

import { Code } from "@connectrpc/connect";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { grokService, hasCode } from "../api/client.js";
import { newRequestId } from "../api/hooks.js";
import { v1 } from "../api/sdk.js";
import { linkTo } from "../route.js";
import { Failure, FormDialog, useAction } from "../ui/action.js";
import { ACCESS_CHOICES, Checkbox, SelectField, TextField, useForm } from "../ui/fields.js";
import { ASK_LABEL, TermChoices, useTermChoices } from "./term_choices.js";

// The browser's storage has room for a few megabytes.
const MAX_KEPT_DRAFT = 100_000;

export function Composer({ session }: { session: v1.Session }) {
  const { sessionId } = session;
  const key = `grokd.draft.${sessionId}`;
  const [prompt, setPrompt] = useState(() => sessionStorage.getItem(key) ?? "");
  useLayoutEffect(() => {
    if (prompt && prompt.length <= MAX_KEPT_DRAFT) sessionStorage.setItem(key, prompt);
    else sessionStorage.removeItem(key);
  }, [prompt]);

  const terms = useTermChoices(session);
  // Sending the same again, after a lost answer, cannot start a second turn.
  const requestId = useMemo(newRequestId, [prompt, JSON.stringify(terms.named)]);
  const { isBusy, failure, run } = useAction();

  function send(event: Event) {
    event.preventDefault();
    if (!prompt.trim()) return;
    run(async () => {
      await grokService.start({
        sessionId,
        prompt,
        ...terms.named,
        requestId,
        ifBusy: v1.IfBusy.QUEUE,
      });
      terms.markAccepted();
      setPrompt((now) => (now === prompt ? "" : now));
    });
  }

  return (
    <form class="composer" onSubmit={send}>
      <Failure>{failure}</Failure>
      <div class="composer-box">
        <textarea
          aria-label="Prompt"
          placeholder="Send a turn…"
          rows={2}
          value={prompt}
          onInput={(event) => setPrompt(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) send(event);
          }}
        />
        <div class="actions">
          <TermChoices {...terms} />
          <kbd>Ctrl+Enter</kbd>
          <button class="primary" aria-disabled={isBusy || !prompt.trim()}>
            {session.live || session.queuedTurns > 0 ? "Queue" : "Send"}
          </button>
        </div>
      </div>
    </form>
  );
}

/** With the id of an existing session, Start would put the form's terms in place of its own. */
async function requireUnused(sessionId: string, requestId: string): Promise<void> {
  try {
    const { lastTurn } = await grokService.status({ sessionId });
    if (lastTurn?.requestId === requestId) return; // This form made it, and the answer was lost.
  } catch (error) {
    if (hasCode(error, Code.NotFound)) return;
    throw error;
  }
  throw new Error(
    "A session with this id exists. Choose another id, or send a turn from its page.",
  );
}

export function NewSessionDialog({ close }: { close: () => void }) {
  const [form, bind] = useForm({
    prompt: "",
    cwd: "",
    sessionId: "",
    access: v1.Access.UNSPECIFIED,
    askApproval: true,
  });
  const requestId = useMemo(newRequestId, [form]);
  async function start() {
    const chosenId = form.sessionId.trim();
    if (chosenId) await requireUnused(chosenId, requestId);
    const { sessionId } = await grokService.start({
      ...form,
      cwd: form.cwd.trim(),
      sessionId: chosenId,
      requestId,
    });
    location.hash = linkTo("sessions", sessionId);
  }
  return (
    <FormDialog title="New session" verb="Start" submit={start} close={close}>
      <TextField label="Prompt" rows={5} required {...bind("prompt")} />
      <TextField label="Directory" placeholder="An empty one of its own" {...bind("cwd")} />
      <div class="field-row">
        <TextField label="Session id" placeholder="Made for you" {...bind("sessionId")} />
        <SelectField
          label="Access"
          choices={[[v1.Access.UNSPECIFIED, "The service's default"], ...ACCESS_CHOICES]}
          {...bind("access")}
        />
      </div>
      <Checkbox label={ASK_LABEL} {...bind("askApproval")} />
    </FormDialog>
  );
}
