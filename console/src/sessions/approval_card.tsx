import { useState } from "preact/hooks";
import { grokService } from "../api/client.js";
import { v1 } from "../api/sdk.js";
import { ActionButton, Failure } from "../ui/action.js";
import { Icon } from "../ui/icon.js";
import { Relative } from "../ui/time.js";
import { argumentsOf } from "./tool_view.js";

/** Nothing in it is folded away: it is what the reader agrees to. */
export function ApprovalCard({
  sessionId,
  approval,
}: {
  sessionId: string;
  approval: v1.Approval;
}) {
  const { approvalId, name, grant } = approval;
  const [advice, setAdvice] = useState("");
  const decide = (decision: v1.Decision, message?: string) => () =>
    grokService.approve({ sessionId, approvalId, decision, message });
  return (
    <section class="approval" aria-label={`Approval of ${name}`}>
      <header>
        <Icon name="alert" />
        <h2>
          The agent asks to use <code>{name}</code>
        </h2>
        <span class="muted" aria-live="off">
          Expires <Relative time={approval.expireTime} />
        </span>
      </header>
      <dl class="arguments" tabIndex={0} aria-label="Arguments">
        {[...argumentsOf(approval.inputJson)].map(([argument, value]) => (
          <div>
            <dt>{argument}</dt>
            <dd>
              <pre>{value}</pre>
            </dd>
          </div>
        ))}
      </dl>
      {approval.truncated && <Failure>The arguments are too long to show whole here.</Failure>}
      {grant && (
        <p class="grant">
          <span class="muted">“Allow for session” also allows later calls that match</span>{" "}
          <code>{grant}</code>
        </p>
      )}
      <div class="actions">
        <ActionButton look="primary" action={decide(v1.Decision.ALLOW_ONCE)}>
          Allow once
        </ActionButton>
        {grant && (
          <ActionButton action={decide(v1.Decision.ALLOW_FOR_SESSION)}>
            Allow for session
          </ActionButton>
        )}
        <input
          aria-label="What to do instead"
          placeholder="If denied, what to do instead (optional)"
          value={advice}
          onInput={(event) => setAdvice(event.currentTarget.value)}
        />
        <ActionButton look="danger" action={decide(v1.Decision.DENY, advice.trim())}>
          Deny
        </ActionButton>
      </div>
    </section>
  );
}
