// What the list of schedules, a schedule's page and its form share.

import { timestampFromDate, type Timestamp } from "@bufbuild/protobuf/wkt";
import { scheduleService } from "../api/client.js";
import { v1 } from "../api/sdk.js";
import { moment, words } from "../text/format.js";
import { ActionButton, announce } from "../ui/action.js";
import { Relative } from "../ui/time.js";

/** The service keeps an interval as it was written: "2h", "every 2h" or "daily". */
function describeInterval(every: string): string {
  const interval = every.replace(/^every /, "");
  return interval.endsWith("ly") ? words(interval.toUpperCase()) : `Every ${interval}`;
}

export function Timing({ schedule: { when, timeZone } }: { schedule: v1.Schedule }) {
  switch (when.case) {
    case "cron":
      return (
        <>
          <code>{when.value}</code> <span class="muted">{timeZone}</span>
        </>
      );
    case "every":
      return <>{describeInterval(when.value)}</>;
    case "at":
      return <>{moment(timestampFromDate(new Date(when.value)), timeZone)}</>;
    default:
      return <>On demand</>;
  }
}

export function NextTimes({ times, timeZone }: { times: Timestamp[]; timeZone: string }) {
  return (
    <ol class="times" aria-label="Next times">
      {times.map((time) => (
        <li>
          {moment(time, timeZone)} <Relative time={time} />
        </li>
      ))}
    </ol>
  );
}

export function ScheduleControls({ schedule: { scheduleId, state } }: { schedule: v1.Schedule }) {
  async function runNow() {
    const { run } = await scheduleService.runSchedule({ scheduleId });
    const waits = run?.state === v1.RunState.WAITING;
    announce(waits ? `${scheduleId} will run after its earlier run.` : `Started ${scheduleId}.`);
  }
  const isPaused = state === v1.ScheduleState.PAUSED;
  const toggle = isPaused ? scheduleService.resumeSchedule : scheduleService.pauseSchedule;
  return (
    <>
      {state !== v1.ScheduleState.DONE && (
        <ActionButton subject={scheduleId} action={() => toggle({ scheduleId })}>
          {isPaused ? "Resume" : "Pause"}
        </ActionButton>
      )}
      <ActionButton subject={scheduleId} action={runNow}>
        Run now
      </ActionButton>
    </>
  );
}
