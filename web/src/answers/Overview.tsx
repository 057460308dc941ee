// Zoomed out: the graph rolled up by workflow, dashboard, schema, domain or catalog.

import type { ResultOf } from "gql.tada";
import { useMemo, type ReactNode } from "react";

import { addressOf, useAddress, type Address } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, TaskRef } from "../api/fragments";
import { Canvas } from "../graph/Canvas";
import { plainWire, type Badge, type Card, type Drawing, type Wire } from "../graph/drawing";
import { useTitle } from "../ui/bits";
import { ASSET_LOOKS, CATALOG_LOOK, count, DOMAIN_LOOK, lookOf, SCHEMA_LOOK, TASK_LOOKS, titleOf } from "../ui/kinds";
import { Tabs } from "../ui/links";

const Groups = graphql(
  `
    query Groups($by: Grouping!) {
      overview(by: $by) {
        groups(first: 200) {
          totalCount
          nodes {
            key
            name
            kind
            assetCount
            health {
              failed
              stale
            }
            workflow {
              ...TaskRef
            }
            dashboard {
              ...AssetRef
            }
            assets(first: 3) {
              nodes {
                ...AssetRef
              }
            }
          }
        }
        groupEdges(first: 1000) {
          totalCount
          nodes {
            from {
              key
            }
            to {
              key
            }
            edgeCount
            throughHidden
          }
        }
      }
    }
  `,
  [AssetRef, TaskRef],
);
type Rolled = ResultOf<typeof Groups>["overview"];
type Group = Rolled["groups"]["nodes"][number];

const LEVELS = {
  SCHEMA: "Schemas",
  WORKFLOW: "Workflows",
  DASHBOARD: "Dashboards",
  DOMAIN: "Domains",
  CATALOG: "Catalogs",
};
const LOOKS = {
  SCHEMA: SCHEMA_LOOK,
  WORKFLOW: TASK_LOOKS.WORKFLOW,
  DASHBOARD: ASSET_LOOKS.DASHBOARD,
  DOMAIN: DOMAIN_LOOK,
  CATALOG: CATALOG_LOOK,
};

export default function Overview(): ReactNode {
  useTitle("Overview");
  const { view = "" } = useAddress();
  const by = Object.hasOwn(LEVELS, view) ? (view as keyof typeof LEVELS) : "SCHEMA";
  const query = useData(Groups, { by });
  const overview = query.isPlaceholderData ? undefined : query.data?.overview;
  const drawing = useMemo(() => overview && draw(overview), [overview]);
  const tools = (
    <>
      <h1>Overview</h1>
      <span className="switch">
        <Tabs label="Group by" tabs={LEVELS} chosen={by} to={(view) => ({ page: "overview", view })} />
      </span>
    </>
  );
  const isCut =
    overview && [overview.groups, overview.groupEdges].some(({ totalCount, nodes }) => totalCount > nodes.length);
  const notes = (
    <>
      {overview?.groups.totalCount === 0 && <p className="note">There is no lineage yet that you may see.</p>}
      {isCut && <p className="note warn">Only the 200 largest groups and the 1,000 busiest edges are drawn.</p>}
    </>
  );
  return (
    <div className="subject-page">
      <Canvas name="overview" drawing={drawing} scene={by} tools={tools} error={query.error} notes={notes} />
    </div>
  );
}

function homeOf({ kind, name, workflow, dashboard, assets }: Group): Address {
  const own = workflow ?? dashboard;
  if (own) return { ...addressOf(own), view: "graph" };
  const [first] = assets.nodes;
  return kind === "DOMAIN"
    ? { page: "browse", domain: name }
    : { page: "browse", catalog: first?.catalog, schema: kind === "SCHEMA" ? first?.schema : undefined };
}

function cardOfGroup(group: Group): Card {
  const { failed, stale } = group.health;
  const trouble: Badge[] =
    failed > 0
      ? [{ text: `${failed} failed`, tone: "bad" }]
      : stale > 0
        ? [{ text: `${stale} stale`, tone: "warn" }]
        : [];
  return {
    id: group.key,
    look: LOOKS[group.kind],
    title: group.name,
    name: group.name,
    place: count(group.assetCount, "asset"),
    badges: trouble,
    rows: group.assets.nodes.map((asset) => ({
      id: asset.key,
      text: titleOf(asset),
      look: lookOf(asset),
      click: { panel: asset.id },
    })),
    home: homeOf(group),
  };
}

function draw({ groups, groupEdges }: Rolled): Drawing {
  const cards = new Map(groups.nodes.map((group) => [group.key, cardOfGroup(group)]));
  const wires = groupEdges.nodes.flatMap((edge): Wire[] => {
    const [from, to] = [cards.get(edge.from.key), cards.get(edge.to.key)];
    if (!from || !to) return [];
    const wire = plainWire(from, to);
    return [
      {
        ...wire,
        stroke: edge.throughHidden ? "hidden" : "plain",
        description: `${wire.description}: ${count(edge.edgeCount, "edge")}`,
      },
    ];
  });
  return { cards: [...cards.values()], wires };
}
