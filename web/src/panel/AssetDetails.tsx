import type { ResultOf } from "gql.tada";
import { useState, type ReactNode } from "react";

import { join, useAddress } from "../address";
import { graphql } from "../api/client";
import { AssetRef, TaskRef } from "../api/fragments";
import { Certified, Chips, Facts, Section, State, Time } from "../ui/bits";
import { words } from "../ui/kinds";
import { Link, OuterLink, RefLink } from "../ui/links";
import { AddSource } from "./AddSource";
import { Classes, ClassFields } from "./Classes";
import { EditAsset } from "./EditDetails";

export const AssetFields = graphql(
  `
    fragment AssetFields on Asset {
      ...AssetRef
      description
      tags
      owners
      tier
      platform
      domain
      location
      url
      aliases
      writable
      createdAt
      schemaChangedAt
      dataChangedAt
      droppedAt
      health
      classifications {
        ...ClassFields
      }
      overrides {
        ...ClassFields
      }
      producers(first: 10) {
        totalCount
        nodes {
          ...TaskRef
        }
      }
      sources: upstream(depth: 1) {
        assets(first: 10) {
          totalCount
          nodes {
            ...AssetRef
          }
        }
      }
      itself: neighborhood(reach: { depth: 0 }) {
        edges {
          assumed
        }
      }
      columns(first: 2000) {
        totalCount
        nodes {
          id
          name
          fullName
          dataType
          description
          classifications {
            class
            uncertain
          }
        }
      }
    }
  `,
  [AssetRef, TaskRef, ClassFields],
);
type Asset = ResultOf<typeof AssetFields>;

const SHOWN_COLUMNS = 100;

export function AssetDetails({ asset }: { asset: Asset }): ReactNode {
  const { catalog, schema, domain, producers } = asset;
  const time = (at: string | null) => at && <Time at={at} />;
  return (
    <>
      <p className={asset.description ? "prose" : "muted"}>{asset.description ?? "No description yet."}</p>
      <Facts
        of={{
          Health: asset.health !== "UNKNOWN" && <State of={asset.health} />,
          Owners: asset.owners.length > 0 ? <Chips of={asset.owners} /> : <span className="muted">Nobody</span>,
          Tags: asset.tags.length > 0 && <Chips of={asset.tags} />,
          Tier: (
            <span className="chips">
              {words(asset.tier)} {asset.certified && <Certified />}
            </span>
          ),
          Domain: domain && <Link to={{ page: "browse", domain }}>{domain}</Link>,
          Platform: asset.platform,
          Catalog: <Link to={{ page: "browse", catalog }}>{catalog}</Link>,
          Schema: <Link to={{ page: "browse", catalog, schema }}>{schema}</Link>,
          "Also called": asset.aliases.join(", "),
          Location: asset.location,
          "In its tool": asset.url && <OuterLink url={asset.url} />,
          "Written by": producers.totalCount > 0 && (
            <span className="chips">
              {producers.nodes.map((task) => (
                <RefLink key={task.id} to={task} peek />
              ))}
              {producers.totalCount > producers.nodes.length &&
                `and ${producers.totalCount - producers.nodes.length} more`}
            </span>
          ),
          Created: time(asset.createdAt),
          "Schema changed": time(asset.schemaChangedAt),
          "Data changed": time(asset.dataChangedAt),
          Dropped: time(asset.droppedAt),
        }}
      />
      {asset.writable && (
        <div className="toolbar">
          <EditAsset name={asset.name} details={asset} />
          <AddSource to={asset} />
        </div>
      )}
      <Columns asset={asset} />
      <Sources asset={asset} />
      <Classes of={asset.name} classes={[...asset.classifications, ...asset.overrides]} writable={asset.writable} />
    </>
  );
}

function Columns({ asset: { name, columns } }: { asset: Asset }): ReactNode {
  const address = useAddress();
  const [text, setText] = useState("");
  const matching = columns.nodes.filter((column) => column.name.toLowerCase().includes(text.toLowerCase()));
  const shown = matching.slice(0, SHOWN_COLUMNS);
  const page = address.asset && address.view === "graph" ? address : { asset: name, view: "graph" };
  return (
    <Section title="Columns" aside={<span className="muted">{columns.totalCount.toLocaleString("en")}</span>}>
      {columns.totalCount === 0 && <p className="muted">None are known.</p>}
      {columns.totalCount > 12 && (
        <input
          type="search"
          aria-label="Filter the columns"
          placeholder="Filter the columns"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
      )}
      <ul className="rows tight">
        {shown.map((column) => (
          <li key={column.id}>
            <div className="line">
              <Link className="clip" to={{ ...page, level: "columns", column: column.fullName, panel: column.id }}>
                {column.name}
              </Link>
              {column.classifications.map((item) => (
                <span key={item.class} className="chip class">
                  {item.class}
                  {item.uncertain && "?"}
                </span>
              ))}
              <code className="muted end clip">{column.dataType?.toLowerCase()}</code>
            </div>
            {column.description && (
              <p className="muted clip" title={column.description}>
                {column.description}
              </p>
            )}
          </li>
        ))}
      </ul>
      {matching.length > shown.length && (
        <p className="muted">The first {shown.length} are shown. Filter to find the others.</p>
      )}
    </Section>
  );
}

/** Also the way to an edge without a pointer. */
function Sources({ asset }: { asset: Asset }): ReactNode {
  const address = useAddress();
  const { name } = asset;
  // A walk leaves its start out, so an asset that is its own source is asked for apart.
  const own = asset.itself.edges.length > 0 ? [asset] : [];
  const total = asset.sources.assets.totalCount + own.length;
  if (total === 0) return null;
  return (
    <Section title="Sources" aside={<span className="muted">{total.toLocaleString("en")}</span>}>
      <ul className="rows tight">
        {[...own, ...asset.sources.assets.nodes].map((source) => (
          <li key={source.id} className="line">
            <RefLink to={source} peek />
            <Link
              className="end"
              aria-label={`The edge from ${source.name}`}
              to={{ ...address, panel: join("edge", source.name, name) }}
            >
              Edge
            </Link>
          </li>
        ))}
      </ul>
    </Section>
  );
}
