// Graph mode.

import type { UseQueryResult } from "@tanstack/react-query";
import { CalendarRange, History, X } from "lucide-react";
import { useMemo, type ReactNode } from "react";

import { amend, split, useAddress, type Address } from "../address";
import { useData } from "../api/client";
import { Link, Tabs } from "../ui/links";
import { describeMoment } from "../ui/kinds";
import { Menu } from "../ui/Menu";
import { Unknowns } from "../ui/states";
import { TimeInput } from "../ui/TimeInput";
import { Canvas } from "./Canvas";
import { drawAssets } from "./drawAssets";
import { Differences, drawPast } from "./drawPast";
import { readExpansion, STEP } from "./expansions";
import { Around, edgesOn, Route, type Followed } from "./queries";

const REACHES = {
  "1": { title: "1 hop", depth: 1, width: 10 },
  "2": { title: "2 hops", depth: 2, width: 8 },
  "3": { title: "3 hops", depth: 3, width: 8 },
  all: { title: "All hops", depth: 1000, width: 60 },
};

const reachOf = (depth = "") => (Object.hasOwn(REACHES, depth) ? (depth as keyof typeof REACHES) : "2");

/** Not the answer to an earlier question, which stays at hand while the next one loads. */
const current = <Data,>(query: UseQueryResult<Data>) => (query.isPlaceholderData ? undefined : query.data);

export default function AssetGraph({ name }: { name: string }): ReactNode {
  const address = useAddress();
  const { open, from, to, asOf } = address;
  const columns = address.level === "columns";
  const column = columns ? address.column : undefined;
  const indirect = address.indirect === "yes";

  const following = useData(Route, column ? { column, indirect, asOf } : null);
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
  const now = useData(Around, isRouteKnown ? { name, reach, columns } : null);
  const then = useData(Around, isRouteKnown && asOf ? { name, reach, columns, asOf } : null);
  const differences = useData(Differences, asOf ? { asOf } : null);
  const [present, past, diff] = [current(now)?.asset, current(then)?.asset, current(differences)?.diff];
  const drawing = useMemo(() => {
    if (!present || !asOf) return present ? drawAssets(present, route, open) : undefined;
    if (past === undefined || !diff) return undefined;
    return drawPast(
      past ? drawAssets(past, route, open) : { cards: [], wires: [] },
      drawAssets(present, route, open),
      diff.nodes,
    );
  }, [present, past, diff, asOf, route, open]);

  const notes = (
    <>
      {asOf && diff && <PastNote asOf={asOf} isCut={diff.totalCount > diff.nodes.length} />}
      {columns && !column && <p className="note">Pick a column to follow it across the graph.</p>}
      {column && following.data?.column === null && (
        <p className="note warn">There is no column {column} that you may see.</p>
      )}
      {route && <Following address={address} route={route} />}
      {route && <RouteNotes route={route} />}
      {present?.neighborhood.truncated && <p className="note warn">Only the first 1,000 assets are drawn.</p>}
    </>
  );
  const scene = JSON.stringify([reach.depth, columns, column, indirect, from, to, asOf]);
  return (
    <Canvas
      name={name}
      drawing={drawing}
      scene={scene}
      tools={<Tools address={address} route={route} />}
      error={now.error ?? then.error ?? differences.error ?? following.error}
      notes={notes}
    />
  );
}

function PastNote({ asOf, isCut }: { asOf: string; isCut: boolean }): ReactNode {
  return (
    <p className="note">
      As the server knew it {describeMoment(asOf)}. Since then: <span className="chip added">New</span>{" "}
      <span className="chip removed">Gone</span> <span className="chip changed">Changed</span>
      {isCut && " So much has changed that only a part is marked."}
    </p>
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
  const { from, to, asOf, level } = address;
  return (
    <>
      <span className="switch">
        <Tabs
          label="Level"
          tabs={{ groups: "Groups", assets: "Assets", columns: "Columns" }}
          chosen={level ?? "assets"}
          to={(tab) =>
            tab === "groups" ? { page: "overview" } : { ...address, level: tab === "columns" ? tab : undefined }
          }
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
      <Menu
        label={
          <>
            <CalendarRange size={14} aria-hidden /> Seen: {from || to ? "in a range" : "any time"}
          </>
        }
        isSet={Boolean(from ?? to)}
      >
        <TimeInput label="Edges seen after" value={from} onChange={(from) => amend({ from })} />
        <TimeInput label="Edges seen before" value={to} onChange={(to) => amend({ to })} />
        <button onClick={() => amend({ from: undefined, to: undefined })}>Any time</button>
      </Menu>
      <Menu
        label={
          <>
            <History size={14} aria-hidden /> As of: {asOf ? "earlier" : "now"}
          </>
        }
        isSet={Boolean(asOf)}
      >
        <TimeInput label="The graph as of" value={asOf} onChange={(asOf) => amend({ asOf })} />
        <button onClick={() => amend({ asOf: undefined })}>Back to now</button>
      </Menu>
    </>
  );
}

function Following({ address, route }: { address: Address; route: Followed }): ReactNode {
  return (
    <div className="note toolbar">
      Following
      <Link className="chip accent" to={{ ...address, column: undefined }} aria-label={`Stop following ${route.name}`}>
        {route.name} <X size={13} aria-hidden />
      </Link>
      <label className="line end">
        <input
          type="checkbox"
          checked={address.indirect === "yes"}
          onChange={({ target }) => amend({ indirect: target.checked ? "yes" : undefined })}
        />{" "}
        Indirect too: filters, joins and conditions
      </label>
    </div>
  );
}
