// Column edges in words.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { graphql } from "../api/client";
import { ColumnRef } from "../api/fragments";
import { transformInWords, words } from "./kinds";
import { RefLink } from "./links";

export const Step = graphql(
  `
    fragment Step on ColumnEdge {
      kind
      transform
      expression
      throughHidden
      from {
        ...ColumnRef
      }
      to {
        ...ColumnRef
      }
    }
  `,
  [ColumnRef],
);
export type Step = ResultOf<typeof Step>;

function how({ kind, transform, throughHidden }: Step): string {
  if (throughHidden) return "Hidden steps";
  return transform === "UNKNOWN" ? words(kind) : transformInWords(transform);
}

export function Steps({ steps, show }: { steps: Step[]; show: "from" | "to" | "both" }): ReactNode {
  return (
    <ol className="rows tight">
      {steps.map((step, index) => (
        <li key={index}>
          <div className="line">
            {show !== "to" && <RefLink to={step.from} peek place={show === "from"} />}
            {show !== "from" && (
              <>
                → <RefLink to={step.to} peek place={show === "to"} />
              </>
            )}
            <span className={`chip end ${step.kind === "DIRECT" ? "accent" : ""}`} title={words(step.kind)}>
              {how(step)}
            </span>
          </div>
          {step.expression && <code className="expression">{step.expression}</code>}
        </li>
      ))}
    </ol>
  );
}
