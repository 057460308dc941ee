// What to weigh before another version of a model replaces this one.

import type { ReactNode } from "react";

import { amend, useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, ColumnRef, Gap, TaskRef, type Ref } from "../api/fragments";
import { Chips, Section } from "../ui/bits";
import { RefLink } from "../ui/links";
import { Empty, Loaded, Unknowns } from "../ui/states";

const Switch = graphql(
  `
    query Switch($model: String!, $from: String!, $to: String!) {
      model(name: $model) {
        compare(from: $from, to: $to) {
          reachesHidden
          addedTrainingData {
            ...AssetRef
          }
          removedTrainingData {
            ...AssetRef
          }
          addedFeatures {
            ...ColumnRef
          }
          removedFeatures {
            ...ColumnRef
          }
          changedFeatures {
            ...ColumnRef
          }
          impact {
            owners
            reachesHidden
            gaps(first: 20) {
              totalCount
              nodes {
                ...Gap
              }
            }
            assets(first: 50) {
              totalCount
              nodes {
                ...AssetRef
              }
            }
            tasks(first: 50) {
              totalCount
              nodes {
                ...TaskRef
              }
            }
          }
        }
      }
    }
  `,
  [AssetRef, ColumnRef, TaskRef, Gap],
);

export function Versions({ model, from, versions }: { model: string; from: string; versions: string[] }): ReactNode {
  const { b } = useAddress();
  const others = versions.filter((version) => version !== from);
  const to = others.find((version) => version === b) ?? others[0];
  const query = useData(Switch, to ? { model, from, to } : null);
  if (!to)
    return <Empty title="This is the only version">Once another is registered, this page compares the two.</Empty>;
  return (
    <div className="stack">
      <label className="line">
        Switching from version {from} to
        <select value={to} onChange={({ target }) => amend({ b: target.value })}>
          {others.map((version) => (
            <option key={version} value={version}>
              version {version}
            </option>
          ))}
        </select>
      </label>
      <Loaded query={query}>
        {({ model }) => {
          if (!model) return null;
          const { impact, ...change } = model.compare;
          const dependents = impact.assets.totalCount + impact.tasks.totalCount;
          return (
            <>
              <Unknowns reachesHidden={change.reachesHidden || impact.reachesHidden} gaps={impact.gaps} />
              <div className="tiles">
                <Section title="Features">
                  <Differences
                    added={change.addedFeatures}
                    removed={change.removedFeatures}
                    changed={change.changedFeatures}
                  />
                </Section>
                <Section title="Training data">
                  <Differences added={change.addedTrainingData} removed={change.removedTrainingData} />
                </Section>
                <Section title={`What depends on version ${from}`} aside={<span className="muted">{dependents}</span>}>
                  {impact.owners.length > 0 && (
                    <p>
                      Tell <Chips of={impact.owners} />
                    </p>
                  )}
                  {dependents === 0 && <p className="muted">Nothing that you may see.</p>}
                  <ul className="rows">
                    {[...impact.assets.nodes, ...impact.tasks.nodes].map((ref) => (
                      <li key={ref.id}>
                        <RefLink to={ref} place peek />
                      </li>
                    ))}
                  </ul>
                </Section>
              </div>
            </>
          );
        }}
      </Loaded>
    </div>
  );
}

function Differences(lists: { added: Ref[]; removed: Ref[]; changed?: Ref[] }): ReactNode {
  const rows = Object.entries(lists).flatMap(([how, refs]) => refs.map((ref) => ({ how, ref })));
  if (rows.length === 0) return <p className="muted">No difference.</p>;
  return (
    <ul className="rows">
      {rows.map(({ how, ref }) => (
        <li key={ref.id} className="line">
          <span className={`chip ${how}`}>{how}</span>
          <RefLink to={ref} place peek />
        </li>
      ))}
    </ul>
  );
}
