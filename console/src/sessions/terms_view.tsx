// What a session's agent may do: its terms, and what approvals have granted.

import { durationMs, type Duration } from "@bufbuild/protobuf/wkt";
import { v1 } from "../api/sdk.js";
import { exactSpan, plural, words } from "../text/format.js";
import { Facts } from "../ui/page.js";

/** What becomes of a tool call that needs approval. */
function describeApproval({ askApproval, alwaysApprove }: v1.Terms): string {
  if (askApproval) return "Asks before tools run";
  return alwaysApprove ? "Tools run without asking" : "A tool that needs approval ends the turn";
}

function timeLimit(duration: Duration | undefined) {
  return duration && exactSpan(durationMs(duration));
}

function ruleList(rules: string[]) {
  if (rules.length === 0) return undefined;
  return (
    <ul class="rules">
      {rules.map((rule) => (
        <li>
          <code>{rule}</code>
        </li>
      ))}
    </ul>
  );
}

export function TermsView({ session: { terms, approvedTools } }: { session: v1.Session }) {
  if (!terms) return null;
  return (
    <section class="terms" aria-label="Terms">
      <h2>Terms</h2>
      <Facts
        of={{
          Access: words(v1.Access[terms.access]),
          Approval: describeApproval(terms),
          Deny: ruleList(terms.deny),
          Allow: ruleList(terms.allow),
          Granted: ruleList(approvedTools),
          "Step limit": terms.maxSteps > 0 && `${plural(terms.maxSteps, "step")} a turn`,
          "Token budget": terms.tokenBudget > 0 && `${plural(terms.tokenBudget, "token")} a turn`,
          Timeout: timeLimit(terms.timeout),
          "Idle timeout": timeLimit(terms.idleTimeout),
          "Approval timeout": timeLimit(terms.approvalTimeout),
        }}
      />
    </section>
  );
}
