// Graph mode.

import { X } from "lucide-react";
import { useMemo, type ReactNode } from "react";

import { amend, split, useAddress, type Address } from "../address";
import { useData } from "../api/client";
import { Link, Tabs } from "../ui/links";
import { Failure, Unknowns } from "../ui/states";
import { TimeInput } from "../ui/TimeInput";
import { Canvas } from "./Canvas";
import { drawAssets } from "./drawAssets";
import { readExpansion, STEP } from "./expansions";
import { Around, edgesOn, Route, type Followed } from "./queries";

const REACHES = {
  "1": { title: "1 hop", depth: 1, width: 10 },
  "2": { title: "2 hops", depth: 2, width: 8 },
  "3": { title: "3 hops", depth: 3, width: 8 },
  all: { title: "All hops", depth: 1000, width: 60 },
};

const reachOf = (depth = "") => (Object.hasOwn(REACHES, depth) ? (depth as keyof typeof REACHES) : "2");

export default function AssetGraph({ name }: { name: string }): ReactNode {
  const address = useAddress();
  const { open, from, to } = address;
  const columns = address.level === "columns";
  const column = columns ? address.column : undefined;
  const indirect = address.indirect === "yes";

  const following = useData(Route, column ? { column, indirect } : null);
  const route = following.data?.column ?? null;
  const onRoute = route
    ? [route, ...edgesOn(route).flatMap(({ from, to }) => [from, to])].map(({ asset }) => asset.name)
    : [];
  const { depth, width } = REACHES[reachOf(address.depth)];
  const reach = {
    // A route brings its own assets, and others would only crowd it.
    depth: route && !address.depth ? 0 : depth,
    width,
    include: [...new Set([...onRoute, ...split(address.with)])],
    expand: split(open).map((text) => ({ ...readExpansion(text), count: STEP })),
    seenAfter: from,
    seenBefore: to,
  };
  const isRouteKnown = !column || !(following.isPending || following.isPlaceholderData);
  const around = useData(Around, isRouteKnown ? { name, reach, columns } : null);
  const centre = around.isPlaceholderData ? undefined : around.data?.asset;
  const drawing = useMemo(() => (centre ? drawAssets(centre, route, open) : undefined), [centre, route, open]);

  const notes = (
    <>
      <Failure error={around.error ?? following.error} />
      {columns && !column && <p className="note">Pick a column to follow it across the graph.</p>}
      {column && following.data?.column === null && (
        <p className="note warn">There is no column {column} that you may see.</p>
      )}
      {route && <RouteNotes route={route} />}
      {centre?.neighborhood.truncated && <p className="note warn">Only the first 1,000 assets are drawn.</p>}
    </>
  );
  const scene = JSON.stringify([reach.depth, columns, column, indirect, from, to]);
  return (
    <Canvas
      name={name}
      drawing={drawing}
      scene={scene}
      tools={<Tools address={address} route={route} />}
      notes={notes}
    />
  );
}

function RouteNotes({ route: { name, upstream, downstream } }: { route: Followed }): ReactNode {
  const halves = [upstream, downstream];
  const total = upstream.columnEdges.totalCount + downstream.columnEdges.totalCount;
  const gaps = {
    totalCount: upstream.gaps.totalCount + downstream.gaps.totalCount,
    nodes: halves.flatMap(({ gaps }) => gaps.nodes),
  };
  return (
    <>
      {total === 0 && <p className="note">No column is known to make {name}, or to be made from it.</p>}
      {halves.some(({ columnEdges }) => columnEdges.totalCount > columnEdges.nodes.length) && (
        <p className="note warn">Only the nearest of this route’s {total.toLocaleString("en")} edges are drawn.</p>
      )}
      <Unknowns reachesHidden={halves.some(({ reachesHidden }) => reachesHidden)} gaps={gaps} />
    </>
  );
}

function Tools({ address, route }: { address: Address; route: Followed | null }): ReactNode {
  const { from, to, level } = address;
  return (
    <>
      <span className="switch">
        <Tabs
          label="Level"
          tabs={{ assets: "Assets", columns: "Columns" }}
          chosen={level ?? "assets"}
          to={(tab) => ({ ...address, level: tab === "columns" ? tab : undefined })}
        />
      </span>
      <select
        aria-label="Reach"
        value={route && !address.depth ? "" : reachOf(address.depth)}
        onChange={({ target }) => amend({ depth: target.value, open: undefined })}
      >
        {route && <option value="">Route only</option>}
        {Object.entries(REACHES).map(([value, { title }]) => (
          <option key={value} value={value}>
            {title}
          </option>
        ))}
      </select>
      <details className="menu">
        <summary className={from || to ? "set" : ""}>{from || to ? "Time range set" : "Any time"}</summary>
        <div className="popup stack">
          <TimeInput label="Edges seen after" value={from} onChange={(from) => amend({ from })} />
          <TimeInput label="Edges seen before" value={to} onChange={(to) => amend({ to })} />
          <button onClick={() => amend({ from: undefined, to: undefined })}>Any time</button>
        </div>
      </details>
      {route && (
        <>
          <Link
            className="button set"
            to={{ ...address, column: undefined }}
            aria-label={`Stop following ${route.name}`}
          >
            {route.name} <X size={13} aria-hidden />
          </Link>
          <label className="line" title="Also follow filters, joins and conditions">
            <input
              type="checkbox"
              checked={address.indirect === "yes"}
              onChange={({ target }) => amend({ indirect: target.checked ? "yes" : undefined })}
            />{" "}
            Indirect
          </label>
        </>
      )}
    </>
  );
}
