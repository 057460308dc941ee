// The side panel. The address gives an object's id, `edge` and two names, or `more` and an expansion.

import { X } from "lucide-react";
import { Fragment, useEffect, type ReactNode } from "react";

import { addressOf, amend, split, useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { isRef, NodeRef, type Ref } from "../api/fragments";
import { readExpansion } from "../graph/expansions";
import { describeMoment, lookOf, placeOf, titleOf } from "../ui/kinds";
import { KindIcon, Link } from "../ui/links";
import { Empty, Loaded } from "../ui/states";
import { AssetDetails, AssetFields } from "./AssetDetails";
import { ColumnDetails, ColumnFields } from "./ColumnDetails";
import { EdgeDetails } from "./EdgeDetails";
import { IsPast } from "./forms";
import { MoreNeighbors } from "./MoreNeighbors";
import { TaskDetails, TaskFields } from "./TaskDetails";

const ById = graphql(
  `
    query ById($id: ID!, $asOf: Moment) {
      node: nodeAsOf(id: $id, asOf: $asOf) {
        ...NodeRef
        ...AssetFields
        ...TaskFields
        ...ColumnFields
      }
    }
  `,
  [NodeRef, AssetFields, TaskFields, ColumnFields],
);

const ByName = graphql(
  `
    query ByName($name: String!) {
      asset(name: $name) {
        ...NodeRef
        ...AssetFields
      }
    }
  `,
  [NodeRef, AssetFields],
);

const CLOSED = "closed";
const close = () => amend({ panel: CLOSED });

export function Panel(): ReactNode {
  const address = useAddress();
  const { panel, asset, view = "list" } = address;
  const [what, first = "", second = ""] = split(panel);
  // An id from the past ends in its revision.
  const [key, revision] = what?.split("@") ?? [];
  const past = (view === "graph" ? address.asOf : undefined) ?? revision;
  const present = revision ? key : panel;
  // A list leaves room to describe its asset unasked.
  const name = !what && view === "list" && innerWidth >= 1100 ? asset : undefined;
  const named = useData(ByName, name ? { name } : null);
  const isOpen = what ? what !== CLOSED : name !== undefined && named.data?.asset !== null;
  useEffect(() => {
    const press = ({ key, target }: KeyboardEvent) => {
      if (isOpen && key === "Escape" && !(target instanceof Element && target.matches("input, textarea, select")))
        close();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [isOpen]);
  if (!isOpen) return null;
  return (
    <aside key={panel ?? asset} className="panel details" aria-label="Details">
      <button className="quiet close" aria-label="Close the details" onClick={close}>
        <X size={16} />
      </button>
      {past && (
        <p className="note warn">
          This is the past, {describeMoment(past)}, so nothing can be edited.{" "}
          <Link to={{ ...address, asOf: undefined, panel: present }}>Back to now</Link>
        </p>
      )}
      <IsPast value={past !== undefined}>
        {what === "edge" ? (
          <EdgeDetails from={first} to={second} asOf={past} />
        ) : what === "more" ? (
          <MoreNeighbors {...readExpansion(first)} />
        ) : what ? (
          <Identified id={what} asOf={past} />
        ) : (
          <Named name={asset ?? ""} />
        )}
      </IsPast>
    </aside>
  );
}

const GONE = <Empty title="Nothing to describe">It is gone, or you may not see it.</Empty>;

/** What is new since `asOf` is described as it is now, and says so. */
function Identified({ id, asOf }: { id: string; asOf?: string }): ReactNode {
  const then = useData(ById, asOf && !id.includes("@") ? { id, asOf } : null);
  const now = useData(ById, then.isEnabled && then.data?.node !== null ? null : { id });
  return (
    <Loaded query={now.isEnabled ? now : then}>
      {({ node }) =>
        !node || !isRef(node) ? (
          GONE
        ) : (
          <>
            <Heading of={node} />
            {then.isEnabled && now.isEnabled && (
              <p className="note added">It did not exist then. This is how it is now.</p>
            )}
            {node.__typename === "Asset" && <AssetDetails asset={node} />}
            {node.__typename === "Task" && <TaskDetails task={node} />}
            {node.__typename === "Column" && <ColumnDetails column={node} />}
          </>
        )
      }
    </Loaded>
  );
}

function Named({ name }: { name: string }): ReactNode {
  return (
    <Loaded query={useData(ByName, { name })}>
      {({ asset }) =>
        asset ? (
          <>
            <Heading of={asset} />
            <AssetDetails asset={asset} />
          </>
        ) : (
          GONE
        )
      }
    </Loaded>
  );
}

function Heading({ of }: { of: Ref }): ReactNode {
  const { view } = useAddress();
  const where = of.__typename === "Asset" ? of.name : placeOf(of);
  return (
    <header className="about">
      <h2>
        <KindIcon look={lookOf(of)} size={18} />{" "}
        <Link to={{ view: view === "graph" ? view : undefined, ...addressOf(of) }}>{titleOf(of)}</Link>
      </h2>
      <p className="muted wrap">
        {lookOf(of).label} ·{" "}
        <span className="whole">
          {where.split(/(?<=\.)/).map((part, index) => (
            <Fragment key={index}>
              {part}
              <wbr />
            </Fragment>
          ))}
        </span>
      </p>
    </header>
  );
}
