// One asset: its heading, and the views of its lineage.

import type { ResultOf } from "gql.tada";
import { PanelRight } from "lucide-react";
import { lazy, Suspense, type ReactNode } from "react";

import { amend, go, useAddress } from "../address";
import { Causes } from "../answers/Causes";
import { Impact } from "../answers/Impact";
import { Versions } from "../answers/Versions";
import { graphql, useData } from "../api/client";
import { AssetRef } from "../api/fragments";
import { Certified, State, useTitle } from "../ui/bits";
import { lookOf, titleOf } from "../ui/kinds";
import { KindIcon, Link, Tabs } from "../ui/links";
import { Empty, Loaded, Loading } from "../ui/states";
import { History } from "./Changes";
import { Neighbors } from "./Neighbors";

const AssetGraph = lazy(() => import("../graph/AssetGraph"));

const Heading = graphql(
  `
    query Heading($name: String!) {
      asset(name: $name) {
        ...AssetRef
        tier
        health
        droppedAt
        model {
          name
          versions {
            nodes {
              name
              version
              aliases
            }
          }
        }
      }
    }
  `,
  [AssetRef],
);
type Asset = NonNullable<ResultOf<typeof Heading>["asset"]>;

const Suggestions = graphql(`
  query Suggestions($name: String!) {
    suggestions(name: $name)
    model(name: $name) {
      versions(first: 1) {
        nodes {
          name
        }
      }
    }
  }
`);

const VIEWS = { list: "List", graph: "Graph", impact: "Impact", causes: "Root cause", history: "History" };

export function AssetPage({ name }: { name: string }): ReactNode {
  const { view = "list", panel, column } = useAddress();
  const query = useData(Heading, { name });
  const asset = query.data?.asset;
  useTitle(asset ? titleOf(asset) : name);
  if (asset === null) return <Missing name={name} />;
  if (query.error && !asset) return <Loaded query={query}>{() => null}</Loaded>;
  return (
    <div className="subject-page">
      <header className="heading">
        {asset ? (
          <Title asset={asset} />
        ) : (
          <div className="line">
            <h1>{name}</h1>
          </div>
        )}
        <Tabs
          label="Views"
          tabs={asset?.model ? { ...VIEWS, versions: "Compare versions" } : VIEWS}
          chosen={view}
          to={(view) => ({ asset: name, view, panel, column, level: column ? "columns" : undefined })}
        />
      </header>
      <Suspense fallback={<Loading />}>
        {view === "graph" ? (
          <AssetGraph name={name} />
        ) : (
          <div className="page">
            <View view={view} name={name} asset={asset} />
          </div>
        )}
      </Suspense>
    </div>
  );
}

function View({ view, name, asset }: { view: string; name: string; asset?: Asset }): ReactNode {
  if (view === "impact") return <Impact name={name} />;
  if (view === "causes") return <Causes name={name} />;
  if (view === "history") return <History of={name} />;
  if (view !== "versions") return <Neighbors name={name} />;
  if (!asset?.model || !asset.version) return null;
  return (
    <Versions
      model={asset.model.name}
      from={asset.version}
      versions={asset.model.versions.nodes.flatMap(({ version }) => version ?? [])}
    />
  );
}

function Title({ asset }: { asset: Asset }): ReactNode {
  const { catalog, schema } = asset;
  return (
    <div className="line">
      <KindIcon look={lookOf(asset)} size={20} />
      <h1>{titleOf(asset)}</h1>
      <span className="muted clip">
        {lookOf(asset).label} in{" "}
        <Link to={{ page: "browse", catalog, schema }}>
          {catalog}.{schema}
        </Link>
      </span>
      {["FAILED", "STALE"].includes(asset.health) && (
        <Link to={{ asset: asset.name, view: "causes" }} title="Why?">
          <State of={asset.health} />
        </Link>
      )}
      {asset.certified && <Certified />}
      {asset.tier === "CORE" && <span className="chip">Core</span>}
      {asset.droppedAt && <span className="chip warn">Dropped</span>}
      {asset.model && <VersionSwitch name={asset.name} model={asset.model} />}
      <button className="end" onClick={() => amend({ panel: asset.id })}>
        <PanelRight size={14} aria-hidden /> Details
      </button>
    </div>
  );
}

function VersionSwitch({ name, model }: { name: string; model: NonNullable<Asset["model"]> }): ReactNode {
  const { view, level } = useAddress();
  const prefix = `${model.name}@`;
  return (
    <select aria-label="Version" value={name} onChange={({ target }) => go({ asset: target.value, view, level })}>
      {model.versions.nodes.map(({ name, version, aliases }) => (
        <option key={name} value={name}>
          {[
            `Version ${version}`,
            ...aliases.filter((alias) => alias.startsWith(prefix)).map((alias) => alias.slice(prefix.length)),
          ].join(" · ")}
        </option>
      ))}
    </select>
  );
}

function Missing({ name }: { name: string }): ReactNode {
  const { data } = useData(Suggestions, { name });
  const close = new Set([...(data?.model?.versions.nodes.map(({ name }) => name) ?? []), ...(data?.suggestions ?? [])]);
  return (
    <Empty title={`There is no asset ${name} that you may see`}>
      {close.size > 0 ? "Did you mean one of these?" : "It may have been deleted. Try the search above."}
      <ul>
        {[...close].map((asset) => (
          <li key={asset}>
            <Link to={{ asset }}>{asset}</Link>
          </li>
        ))}
      </ul>
    </Empty>
  );
}
