import type { ReactNode } from "react";

import { graphql, useData, write } from "../api/client";
import { AssetRef, TaskRef } from "../api/fragments";
import { Facts, Section, Time } from "../ui/bits";
import { RefLink } from "../ui/links";
import { Empty, Loaded } from "../ui/states";
import { Step, Steps } from "../ui/Steps";
import { Edit, Reason } from "./forms";
import { RemoveEdge } from "./mutations";

const OneEdge = graphql(
  `
    query OneEdge($from: String!, $to: String!, $asOf: Moment) {
      asset(name: $to, asOf: $asOf) {
        neighborhood(reach: { depth: 0, include: [$from] }) {
          edges {
            from {
              ...AssetRef
            }
            to {
              ...AssetRef
              writable
            }
            assumed
            throughHidden
            flows {
              nodes {
                origin
                lastSeen
                author
                reason
                task {
                  ...TaskRef
                }
              }
            }
            columnEdges {
              totalCount
              nodes {
                ...Step
              }
            }
          }
        }
      }
    }
  `,
  [AssetRef, TaskRef, Step],
);

export function EdgeDetails({ from, to, asOf }: { from: string; to: string; asOf?: string }): ReactNode {
  return (
    <Loaded query={useData(OneEdge, { from, to, asOf })}>
      {({ asset }) => {
        const edge = asset?.neighborhood.edges.find((edge) => edge.from.name === from && edge.to.name === to);
        if (!edge && asOf) return <Empty title="There was no such edge then" />;
        if (!edge)
          return <Empty title="There is no such edge now">Adding {from} as a source would bring it back.</Empty>;
        return (
          <>
            <header className="about">
              <h2>Edge</h2>
            </header>
            <Facts of={{ From: <RefLink to={edge.from} peek place />, To: <RefLink to={edge.to} peek place /> }} />
            {edge.throughHidden && <p className="note">This stands for a path through assets that you may not see.</p>}
            {edge.assumed && (
              <p className="note warn">Assumed: its task has several inputs and outputs, and nothing pairs them.</p>
            )}
            {edge.to.writable && !edge.throughHidden && (
              <div className="toolbar">
                <Edit
                  label="Remove this edge"
                  verb="Remove the edge"
                  save={(values) => write(RemoveEdge, { from, to, reason: values("reason") })}
                >
                  <Reason />
                </Edit>
              </div>
            )}
            {edge.flows.nodes.length > 0 && (
              <Section title="Who says so">
                <ul className="rows">
                  {edge.flows.nodes.map(({ task, origin, lastSeen, author, reason }, index) => (
                    <li key={index}>
                      {task && <RefLink to={task} peek />}
                      {reason && <p className="prose">“{reason}”</p>}
                      <p className="muted">
                        {author ?? origin} · <Time at={lastSeen} />
                      </p>
                    </li>
                  ))}
                </ul>
              </Section>
            )}
            <Section
              title="Columns"
              aside={<span className="muted">{edge.columnEdges.totalCount.toLocaleString("en")}</span>}
            >
              {edge.columnEdges.totalCount === 0 ? (
                <p className="muted">No column lineage is known for it.</p>
              ) : (
                <Steps steps={edge.columnEdges.nodes} show="both" />
              )}
            </Section>
          </>
        );
      }}
    </Loaded>
  );
}
