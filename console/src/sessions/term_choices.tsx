// The terms that a person can change with a follow-up. A request replaces each term that it names,
// so it must name only those that the person changed.

import { useLayoutEffect, useState } from "preact/hooks";
import { v1 } from "../api/sdk.js";
import { words } from "../text/format.js";
import { ACCESS_CHOICES, Checkbox, SelectField, type Binding } from "../ui/fields.js";

export const ASK_LABEL = "Ask before tools run";
const SHORT_ACCESS_CHOICES = ACCESS_CHOICES.map(
  ([access]) => [access, words(v1.Access[access])] as const,
);

interface Choices {
  access: v1.Access;
  asks: boolean;
}

/** The choices follow the session, whoever changes it, except for those that the person changed. */
export function useTermChoices(session: v1.Session) {
  const [changes, setChanges] = useState<Partial<Choices>>({});
  // What the service has accepted, until the session is loaded again and shows it.
  const [accepted, setAccepted] = useState<Partial<Choices>>({});
  useLayoutEffect(() => setAccepted({}), [session]);
  const current: Choices = {
    access: accepted.access ?? session.access,
    asks: accepted.asks ?? !!session.terms?.askApproval,
  };

  const bind = <Name extends keyof Choices>(name: Name): Binding<Choices[Name]> => ({
    value: changes[name] ?? current[name],
    onChange: (value) =>
      setChanges({ ...changes, [name]: value === current[name] ? undefined : value }),
  });

  /** Call it once the service has accepted a request that had `named`. */
  function markAccepted() {
    setAccepted(changes);
    setChanges((now) => (now === changes ? {} : now));
  }

  // A false `ask_approval` changes nothing. It is `always_approve` that ends the asking.
  const named = {
    access: changes.access,
    askApproval: changes.asks === true || undefined,
    alwaysApprove: changes.asks === false || undefined,
  };
  return { named, markAccepted, access: bind("access"), asks: bind("asks") };
}

export function TermChoices({ access, asks }: ReturnType<typeof useTermChoices>) {
  return (
    <>
      <SelectField label="Access" choices={SHORT_ACCESS_CHOICES} {...access} />
      <Checkbox label={ASK_LABEL} {...asks} />
    </>
  );
}
