import { create } from "@bufbuild/protobuf";
import { scheduleService } from "../api/client.js";
import { useQuery } from "../api/hooks.js";
import { v1 } from "../api/sdk.js";
import { sleep } from "../api/waiting.js";
import { useMemo } from "preact/hooks";
import { linkTo } from "../route.js";
import { FormDialog } from "../ui/action.js";
import { ACCESS_CHOICES, SelectField, TextField, useForm } from "../ui/fields.js";
import { Loaded } from "../ui/page.js";
import { NextTimes } from "./schedule_parts.js";

const TYPING_MS = 250;
const KINDS = [
  [v1.ScheduleKind.TASK, "Task: runs the agent"],
  [v1.ScheduleKind.REMINDER, "Reminder: shows a text"],
] as const;
const TIMINGS = [
  ["cron", "By a cron expression"],
  ["every", "At an interval"],
  ["at", "Once"],
  [undefined, "On demand"],
] as const;
const TIMING_FIELDS = {
  cron: { label: "Cron expression", placeholder: "0 9 * * mon-fri" },
  every: { label: "Interval", placeholder: "45m" },
  at: { label: "Time", placeholder: "tomorrow 9:00" },
};
const IF_MISSED = [
  [v1.IfMissed.CATCH_UP, "Run once, late"],
  [v1.IfMissed.SKIP, "Skip it"],
] as const;
const IF_OVERLAPPING = [
  [v1.IfOverlapping.SKIP, "Skip this one"],
  [v1.IfOverlapping.QUEUE, "Run afterwards"],
] as const;

function toForm(schedule: v1.Schedule) {
  const { scheduleId, kind, prompt, cwd, sessionId, model, timeZone, when } = schedule;
  return {
    ...{ scheduleId, kind, prompt, cwd, sessionId, model, timeZone },
    timing: when.case,
    when: when.value ?? "",
    access: schedule.options?.access ?? v1.Access.UNSPECIFIED,
    ifMissed: schedule.ifMissed || v1.IfMissed.CATCH_UP,
    ifOverlapping: schedule.ifOverlapping || v1.IfOverlapping.SKIP,
  };
}
type Form = ReturnType<typeof toForm>;

function whenOf({ timing, when }: Form): v1.Schedule["when"] {
  return timing ? { case: timing, value: when } : { case: undefined };
}

function fromForm(form: Form): v1.Schedule {
  const { kind, prompt, ifMissed, ifOverlapping, access } = form;
  const task = { model: form.model.trim(), ifOverlapping, options: { access } };
  return create(v1.ScheduleSchema, {
    ...{ kind, prompt, ifMissed },
    scheduleId: form.scheduleId,
    cwd: form.cwd.trim(),
    sessionId: form.sessionId.trim(),
    timeZone: form.timeZone.trim(),
    when: whenOf(form),
    ...(kind === v1.ScheduleKind.TASK && task),
  });
}

/** Only what was changed is sent, so an edit keeps all that the form does not show. */
function changedPaths(before: Form, after: Form): string[] {
  const timing = after.timing ?? before.timing;
  const paths: Partial<Record<keyof Form, string>> = {
    prompt: "prompt",
    cwd: "cwd",
    sessionId: "session_id",
    model: "model",
    timeZone: "time_zone",
    timing,
    when: timing,
    access: "options.access",
    ifMissed: "if_missed",
    ifOverlapping: "if_overlapping",
  };
  const names = Object.keys(paths) as (keyof Form)[];
  return [
    ...new Set(names.flatMap((name) => (before[name] === after[name] ? [] : (paths[name] ?? [])))),
  ];
}

function Preview({ form }: { form: Form }) {
  const query = useQuery(
    async (call) => {
      await sleep(TYPING_MS, call.signal);
      const request = { when: whenOf(form), timeZone: form.timeZone.trim(), count: 3 };
      return scheduleService.previewSchedule(request, call);
    },
    [form.timing, form.when, form.timeZone],
  );
  return <Loaded query={query}>{(preview) => <NextTimes {...preview} />}</Loaded>;
}

/** Edits `schedule`, or with none adds one. */
export function ScheduleDialog({ schedule, close }: { schedule?: v1.Schedule; close: () => void }) {
  const initial = useMemo(() => {
    const blank = create(v1.ScheduleSchema, {
      kind: v1.ScheduleKind.TASK,
      when: { case: "cron", value: "" },
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    });
    return toForm(schedule ?? blank);
  }, []);
  const [form, bind] = useForm(initial);
  const isTask = form.kind === v1.ScheduleKind.TASK;

  async function add() {
    const wanted = fromForm({ ...form, scheduleId: form.scheduleId.trim() });
    const made = await scheduleService.createSchedule({ schedule: wanted });
    location.hash = linkTo("schedules", made.schedule?.scheduleId);
  }

  async function save() {
    const paths = changedPaths(initial, form);
    if (paths.length === 0) return; // An empty mask would mean every field.
    await scheduleService.updateSchedule({ schedule: fromForm(form), updateMask: { paths } });
  }

  return (
    <FormDialog
      title={schedule ? "Edit schedule" : "New schedule"}
      verb={schedule ? "Save" : "Add"}
      submit={schedule ? save : add}
      close={close}
    >
      {!schedule && (
        <div class="field-row">
          <TextField label="Name" placeholder="Made for you" {...bind("scheduleId")} />
          <SelectField label="Kind" choices={KINDS} {...bind("kind")} />
        </div>
      )}
      <TextField label={isTask ? "Prompt" : "Text"} rows={3} {...bind("prompt")} />
      <div class="field-row">
        <SelectField label="Repeat" choices={TIMINGS} {...bind("timing")} />
        {form.timing && <TextField required {...TIMING_FIELDS[form.timing]} {...bind("when")} />}
        {form.timing && <TextField label="Time zone" placeholder="UTC" {...bind("timeZone")} />}
      </div>
      {form.timing && form.when.trim() && <Preview form={form} />}
      <div class="field-row">
        <TextField
          label="Directory"
          placeholder={isTask ? "An empty one" : "None"}
          {...bind("cwd")}
        />
        <TextField
          label="Session id"
          placeholder={isTask ? "A new one for each run" : "None"}
          {...bind("sessionId")}
        />
      </div>
      {isTask && (
        <div class="field-row">
          <TextField label="Model" placeholder="The default" {...bind("model")} />
          <SelectField
            label="Access"
            choices={[[v1.Access.UNSPECIFIED, "The session's, or the default"], ...ACCESS_CHOICES]}
            {...bind("access")}
          />
        </div>
      )}
      <div class="field-row">
        <SelectField label="If missed" choices={IF_MISSED} {...bind("ifMissed")} />
        {isTask && (
          <SelectField
            label="If still running"
            choices={IF_OVERLAPPING}
            {...bind("ifOverlapping")}
          />
        )}
      </div>
    </FormDialog>
  );
}
