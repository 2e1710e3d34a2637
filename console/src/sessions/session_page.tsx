import { useMemo, useState } from "preact/hooks";
import { describeError, grokService } from "../api/client.js";
import { followEvents } from "../api/follow.js";
import { useQuery, useTask } from "../api/hooks.js";
import { v1 } from "../api/sdk.js";
import { linkTo, parameter } from "../route.js";
import { brief, plural, spend, words } from "../text/format.js";
import { Failure } from "../ui/action.js";
import { Badge } from "../ui/badge.js";
import { Checklist, type Step } from "../ui/checklist.js";
import { Switch } from "../ui/fields.js";
import { Log } from "../ui/log.js";
import { Empty, Facts, Link, Loaded, Loading, PageHeader } from "../ui/page.js";
import { Relative } from "../ui/time.js";
import { ApprovalCard } from "./approval_card.js";
import { Composer } from "./composer.js";
import { EntryView, RawLineView } from "./entry_view.js";
import { StopButton } from "./stop_button.js";
import { TermsView } from "./terms_view.js";
import { RawLines, Transcript } from "./transcript.js";

const VIEWS = [
  ["", "Transcript"],
  ["raw", "Raw lines"],
] as const;
const STEP_STATUSES: Partial<Record<v1.PlanStatus, Step["status"]>> = {
  [v1.PlanStatus.IN_PROGRESS]: "doing",
  [v1.PlanStatus.COMPLETED]: "done",
  [v1.PlanStatus.CANCELLED]: "dropped",
};

function History({ log }: { log: Transcript | RawLines }) {
  log.rows.watch();
  if (!log.isLoaded.value) {
    return <Loading>{log.cursor ? `Loading… ${plural(log.cursor, "event")}` : undefined}</Loading>;
  }
  if (log.rows.items.length === 0) return <Empty icon="sessions" title="Nothing here yet" />;
  return log instanceof Transcript ? (
    <Log
      key="typed"
      label="Transcript"
      class="transcript"
      rows={log.rows}
      step={100}
      Row={EntryView}
    />
  ) : (
    <Log key="raw" label="Raw lines" class="lines" rows={log.rows} step={200} Row={RawLineView} />
  );
}

function Details({ session, transcript }: { session: v1.Session; transcript: Transcript }) {
  const goal = transcript.goal.value;
  const running = transcript.runningTokens.value;
  const labels = Object.entries(session.labels);
  const steps = transcript.plan.value.map(({ content, status }) => ({
    text: content,
    status: STEP_STATUSES[status] ?? "pending",
  }));
  const jobs = `${linkTo("jobs")}?session=${encodeURIComponent(session.sessionId)}`;
  return (
    <aside class="details" aria-label="Details" tabIndex={0}>
      <Checklist title="Plan" steps={steps} />
      <TermsView session={session} />
      <Facts
        of={{
          Directory: <code>{session.cwd}</code>,
          Host: session.host,
          Model: session.model,
          Turns: `${session.numTurns}${session.queuedTurns ? `, ${session.queuedTurns} queued` : ""}`,
          Spend: spend(session.usage),
          "This turn": running > 0 && `${brief(running)} tokens so far`,
          Created: <Relative time={session.createTime} />,
          Goal: goal && (
            <Link to="goals" id={session.sessionId}>
              {words(v1.GoalState[goal.state])}
            </Link>
          ),
          Jobs: <a href={jobs}>This session's jobs</a>,
          "Forked from": session.forkedFrom && <Link to="sessions" id={session.forkedFrom} />,
          Labels:
            labels.length > 0 &&
            labels.map(([name, value]) => <span class="tag">{`${name}: ${value}`}</span>),
        }}
      />
    </aside>
  );
}

function Conversation({ session, approvals }: { session: v1.Session; approvals: v1.Approval[] }) {
  const { sessionId } = session;
  const [transcript, rawLines] = useMemo(() => [new Transcript(), new RawLines()] as const, []);
  const isRaw = parameter("view").value === "raw";
  const [failure, setFailure] = useState("");
  useTask(
    async (left) => {
      setFailure("");
      const view = isRaw ? v1.EventView.RAW : v1.EventView.TYPED;
      await followEvents({ sessionId, view }, isRaw ? rawLines : transcript, left).catch(
        (error: unknown) => setFailure(describeError(error)),
      );
    },
    [isRaw],
  );
  if (approvals.some(({ truncated }) => truncated)) transcript.rows.watch();
  return (
    <div class="split">
      <div class="conversation">
        <Failure>{failure}</Failure>
        <History log={isRaw ? rawLines : transcript} />
        <div class="approvals" aria-live="polite">
          {approvals.map((approval) => (
            <ApprovalCard
              key={approval.approvalId}
              sessionId={sessionId}
              approval={transcript.approvals.get(approval.approvalId) ?? approval}
            />
          ))}
        </div>
        {!isRaw && transcript.isLoaded.value && <Composer session={session} />}
      </div>
      <Details session={session} transcript={transcript} />
    </div>
  );
}

export function SessionPage({ sessionId }: { sessionId: string }) {
  const query = useQuery((call) => grokService.status({ sessionId }, call), []);
  const { session, pendingApprovals = [] } = query.data ?? {};
  const state = pendingApprovals.length > 0 ? "NEEDS_APPROVAL" : v1.TurnState[session?.state ?? 0];
  return (
    <div class="page full">
      <PageHeader parent="sessions" title={sessionId} badge={session && <Badge state={state} />}>
        {session && <Switch label="View" choices={VIEWS} {...parameter("view")} />}
        {session && <StopButton session={session} />}
      </PageHeader>
      <Loaded query={query}>
        {() => session && <Conversation session={session} approvals={pendingApprovals} />}
      </Loaded>
    </div>
  );
}
