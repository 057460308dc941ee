// Small pieces that many screens share.

import { BadgeCheck } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";

import { words } from "./kinds";

const UNITS = [
  ["year", 31_536_000],
  ["month", 2_592_000],
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
] as const;
const RELATIVE = new Intl.RelativeTimeFormat("en");

function ago(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? RELATIVE.format(Math.trunc(seconds / unit[1]), unit[0]) : "just now";
}

export function Time({ at }: { at: string }): ReactNode {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {ago(at)}
    </time>
  );
}

const TONES: Record<string, string> = {
  FAILED: "bad",
  BREAKING: "bad",
  ABORTED: "warn",
  STALE: "warn",
  SUCCEEDED: "good",
  OK: "good",
  SAFE: "good",
};

/** A run's state, an asset's health or a check's verdict. */
export function State({ of }: { of: string }): ReactNode {
  return <span className={`chip ${TONES[of] ?? ""}`}>{of === "OK" ? "Healthy" : words(of)}</span>;
}

export function Certified(): ReactNode {
  return (
    <span className="chip good">
      <BadgeCheck size={12} aria-hidden /> Certified
    </span>
  );
}

export function Chips({ of }: { of: string[] }): ReactNode {
  return (
    <span className="chips">
      {of.map((text) => (
        <span key={text} className="chip">
          {text}
        </span>
      ))}
    </span>
  );
}

/** A sentence of the server's, which puts names between backticks. */
export function Message({ text }: { text: string }): ReactNode {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

/** Where something lives. */
export function Place({ of }: { of: string }): ReactNode {
  return (
    <span className="place">
      <bdi>{of}</bdi>
    </span>
  );
}

/** Labelled values. Those that are null or false are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => Boolean(value))
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="section" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** The value once it has stopped changing. */
export function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 120);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function useTitle(title: string | undefined): void {
  useEffect(() => {
    document.title = title ? `${title} · Lineage` : "Lineage";
  }, [title]);
}
