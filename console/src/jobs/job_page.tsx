import { useMemo, useState } from "preact/hooks";
import { describeError, jobService } from "../api/client.js";
import { follow } from "../api/follow.js";
import { useQuery, useTask } from "../api/hooks.js";
import { v1 } from "../api/sdk.js";
import { linkTo } from "../route.js";
import { excerpt, words } from "../text/format.js";
import { fromTerminal } from "../text/visible.js";
import { ActionButton, Failure } from "../ui/action.js";
import { Badge } from "../ui/badge.js";
import { Log } from "../ui/log.js";
import { Clamped } from "../ui/long_text.js";
import { Empty, Facts, Link, Loaded, Loading, PageHeader } from "../ui/page.js";
import { Relative } from "../ui/time.js";
import { elapsed, isRunning, JOB_PACE, JobControls, sinceOutput } from "./job_parts.js";
import { Tail, type Line } from "./tail.js";

function LineView({ item }: { item: Line }) {
  return <pre class={item.source}>{fromTerminal(item.text) || " "}</pre>;
}

function Output({ job }: { job: v1.Job }) {
  const tail = useMemo(() => new Tail(job), []);
  const [failure, setFailure] = useState("");
  useTask(async (left) => {
    await follow(
      (call) =>
        jobService.readJobOutput({ jobId: job.jobId, follow: true, ...tail.offsets() }, call),
      (piece) => tail.take(piece),
      left,
    ).catch((error: unknown) => setFailure(describeError(error)));
  }, []);
  tail.rows.watch();
  const silence =
    job.stdoutBytes || job.stderrBytes ? (
      !failure && <Loading />
    ) : (
      <Empty icon="terminal" title={isRunning(job) ? "No output yet" : "It wrote nothing"} />
    );
  return (
    <>
      <Failure>{failure}</Failure>
      {tail.rows.items.length === 0 ? (
        silence
      ) : (
        <Log label="Output" class="lines" rows={tail.rows} step={300} Row={LineView} />
      )}
    </>
  );
}

function JobView({ job }: { job: v1.Job }) {
  return (
    <div class="split">
      <div class="conversation">
        <div class="command">
          <Clamped text={job.command} keep="start" />
        </div>
        <Failure>{job.error}</Failure>
        <Output job={job} />
      </div>
      <aside class="details" aria-label="Details" tabIndex={0}>
        <Facts
          of={{
            Elapsed: elapsed(job),
            "Last output": sinceOutput(job),
            "Exit code": job.exitCode?.toString(),
            Directory: <code>{job.cwd}</code>,
            Host: job.host,
            Session: job.sessionId && <Link to="sessions" id={job.sessionId} />,
            Access: words(v1.Access[job.access]),
            Started: <Relative time={job.startTime} />,
            "Started by": job.caller,
            "Process id": isRunning(job) && job.pid,
          }}
        />
      </aside>
    </div>
  );
}

function DeleteButton({ job: { jobId, command } }: { job: v1.Job }) {
  async function remove() {
    await jobService.deleteJob({ jobId });
    location.hash = linkTo("jobs");
  }
  return (
    <ActionButton
      look="danger"
      confirm={`This deletes the job and its output: ${excerpt(command)}`}
      action={remove}
    >
      Delete
    </ActionButton>
  );
}

export function JobPage({ jobId }: { jobId: string }) {
  const query = useQuery((call) => jobService.getJob({ jobId }, call), [], JOB_PACE);
  const job = query.data?.job;
  return (
    <div class="page full">
      <PageHeader
        parent="jobs"
        title={jobId}
        badge={job && <Badge state={v1.JobState[job.state]} />}
      >
        {job && (isRunning(job) ? <JobControls job={job} /> : <DeleteButton job={job} />)}
      </PageHeader>
      <Loaded query={query}>{() => job && <JobView job={job} />}</Loaded>
    </div>
  );
}
