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

function describeNetwork(network: v1.Network | undefined) {
  if (!network) return undefined;
  return network.mode === v1.NetworkMode.HOST
    ? "The host's own"
    : words(v1.NetworkMode[network.mode]);
}

/** 1536 is "1.5 KiB". */
function size(bytes: bigint): string {
  const units = ["bytes", "KiB", "MiB", "GiB", "TiB"];
  const step = Math.min(Math.floor(Math.log2(Math.max(Number(bytes), 1)) / 10), units.length - 1);
  return `${Number((Number(bytes) / 1024 ** step).toFixed(1))} ${units[step]}`;
}

export function TermsView({ session: { terms, approvedTools } }: { session: v1.Session }) {
  if (!terms) return null;
  return (
    <section class="terms" aria-label="Terms">
      <h2>Terms</h2>
      <Facts
        of={{
          Access: words(v1.Access[terms.access]),
          Network: describeNetwork(terms.network),
          "Allowed hosts": ruleList(terms.network?.allowedHosts ?? []),
          Approval: describeApproval(terms),
          Deny: ruleList(terms.deny),
          Allow: ruleList(terms.allow),
          Granted: ruleList(approvedTools),
          "Step limit": terms.maxSteps > 0 && `${plural(terms.maxSteps, "step")} a turn`,
          "Token budget": terms.tokenBudget > 0 && `${plural(terms.tokenBudget, "token")} a turn`,
          Timeout: timeLimit(terms.timeout),
          "Idle timeout": timeLimit(terms.idleTimeout),
          "Approval timeout": timeLimit(terms.approvalTimeout),
          "Memory limit": terms.limits && size(terms.limits.memoryBytes),
          "Process limit": terms.limits?.processes.toLocaleString("en"),
          "Output limit": terms.limits && size(terms.limits.outputBytes),
          Variables: ruleList(
            Object.entries(terms.env)
              .map(([name, value]) => `${name}=${value}`)
              .sort(),
          ),
        }}
      />
    </section>
  );
}
