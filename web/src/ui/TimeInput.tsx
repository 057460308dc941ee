import { useState, type ReactNode } from "react";

/** The field speaks local time, and the address UTC. */
function local(time = ""): string {
  // A revision is no time, though `Date` would take it for a year.
  const date = new Date(time.includes("T") ? time : NaN);
  return Number.isNaN(date.getTime())
    ? ""
    : new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function TimeInput({
  label,
  value,
  onChange,
}: {
  label: string;
  value?: string;
  onChange: (time?: string) => void;
}): ReactNode {
  // A time that is still being typed, such as one in the year 20, is not yet meant.
  const [draft, setDraft] = useState<string>();
  const change = (text: string) => {
    const isMeant = new Date(text).getFullYear() >= 1970;
    setDraft(isMeant ? undefined : text);
    if (isMeant) onChange(new Date(text).toISOString());
  };
  const leave = () => {
    if (draft === "") onChange();
    setDraft(undefined);
  };
  return (
    <label>
      {label}
      <input
        type="datetime-local"
        max="9999-12-31T00:00"
        value={draft ?? local(value)}
        onChange={({ target }) => change(target.value)}
        onBlur={leave}
      />
    </label>
  );
}
