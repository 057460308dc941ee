// Editing in place: a button that opens a small form.

import { useState, type ReactNode } from "react";

import { useAction } from "../api/client";
import { Failure } from "../ui/states";

export type Values = (name: string) => string;

interface Props {
  /** The opening button's words. */
  label: string;
  /** The sending button's words. */
  verb?: string;
  save: (values: Values) => Promise<void>;
  children: ReactNode;
}

export function Edit({ label, verb = "Save", save, children }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const saving = useAction(async (form: FormData) => {
    await save((name) => ((form.get(name) as string | null) ?? "").trim());
    setOpen(false);
  });
  if (!isOpen)
    return (
      <button
        onClick={() => {
          saving.reset();
          setOpen(true);
        }}
      >
        {label}
      </button>
    );
  return (
    <form
      className="stack edit"
      aria-label={label}
      ref={focusFirst}
      onSubmit={(event) => {
        event.preventDefault();
        saving.mutate(new FormData(event.currentTarget));
      }}
    >
      {children}
      <Failure error={saving.error} />
      <div className="toolbar">
        <button className="primary" disabled={saving.isPending}>
          {verb}
        </button>
        <button type="button" onClick={() => setOpen(false)}>
          Cancel
        </button>
      </div>
    </form>
  );
}

function focusFirst(form: HTMLFormElement | null): void {
  form?.querySelector<HTMLElement>("input, textarea, select")?.focus();
  form?.scrollIntoView({ block: "nearest" });
}

export function Reason(): ReactNode {
  return (
    <label>
      Reason
      <input name="reason" required pattern=".*\S.*" placeholder="Kept with your name" />
    </label>
  );
}

export function ListInput({ label, name, value }: { label: string; name: string; value: string[] }): ReactNode {
  return (
    <label>
      {label}
      <input name={name} defaultValue={value.join(", ")} placeholder="Separated by commas" />
    </label>
  );
}

// A person's word outranks every import's, so only what they changed is sent.

export function changedText(typed: string, before: string | null): string | null | undefined {
  return typed === (before ?? "").trim() ? undefined : typed || null;
}

export function changedList(typed: string, before: string[]): string[] | undefined {
  return typed === before.join(", ")
    ? undefined
    : typed
        .split(",")
        .map((item) => item.trim())
        .filter(Boolean);
}
