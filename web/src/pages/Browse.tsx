// Assets by catalog and schema.

import type { ResultOf } from "gql.tada";
import type { ReactNode } from "react";

import { useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef, Paged } from "../api/fragments";
import { Section, useTitle } from "../ui/bits";
import { listField, refField, timeField, typeField } from "../ui/fields";
import { Link } from "../ui/links";
import { PagedTable, type Field } from "../ui/PagedTable";
import { Empty, Loaded } from "../ui/states";

export const CatalogFields = graphql(`
  fragment CatalogFields on Catalog {
    name
    platform
    schemas
    assetCount
  }
`);

const Catalogs = graphql(
  `
    query Catalogs {
      catalogs {
        ...CatalogFields
      }
    }
  `,
  [CatalogFields],
);

const Assets = graphql(
  `
    query Assets($filter: AssetFilter, $first: Int!, $after: String) {
      assets(filter: $filter, first: $first, after: $after) {
        totalCount
        pageInfo {
          ...Paged
        }
        nodes {
          ...AssetRef
          description
          owners
          dataChangedAt
        }
      }
    }
  `,
  [AssetRef, Paged],
);

const FIELDS: Field<ResultOf<typeof Assets>["assets"]["nodes"][number]>[] = [
  refField("Name", (asset) => asset),
  typeField((asset) => asset),
  {
    title: "Description",
    tight: "clip",
    text: ({ description }) => description ?? "",
    show: ({ description }) => (
      <span className="muted" title={description ?? undefined}>
        {description}
      </span>
    ),
  },
  listField("Owners", ({ owners }) => owners),
  timeField("Data changed", ({ dataChangedAt }) => dataChangedAt),
];

const quoted = (part: string) => `"${part.replaceAll('"', '""')}"`;

export function Browse(): ReactNode {
  const { catalog, schema, domain } = useAddress();
  const parts = [catalog, schema].filter((part) => part !== undefined);
  const title = domain ?? (parts.join(".") || "All assets");
  useTitle(title);
  return (
    <div className="page browse">
      <Section title="Catalogs">
        <Loaded query={useData(Catalogs, {})}>{({ catalogs }) => <CatalogTree catalogs={catalogs} />}</Loaded>
      </Section>
      <PagedTable
        name={title}
        tools={<h1>{title}</h1>}
        document={Assets}
        variables={{ filter: { domain, pattern: catalog && [...parts.map(quoted), "*"].join(".") } }}
        page={({ assets }) => assets}
        fields={FIELDS}
        empty={<Empty title="No assets here">None that you may see, at least.</Empty>}
      />
    </div>
  );
}

export function CatalogTree({ catalogs }: { catalogs: ResultOf<typeof CatalogFields>[] }): ReactNode {
  const address = useAddress();
  const link = (catalog: string, schema?: string) => (
    <Link
      key={schema}
      to={{ page: "browse", catalog, schema }}
      aria-current={catalog === address.catalog && schema === address.schema ? "page" : undefined}
    >
      {schema ?? catalog}
    </Link>
  );
  return (
    <ul className="rows catalogs">
      {catalogs.map(({ name, platform, schemas, assetCount }) => (
        <li key={name}>
          <div className="line">
            <strong>{link(name)}</strong>
            {platform !== name && <span className="muted clip">{platform}</span>}
            <span className="muted end">{assetCount.toLocaleString("en")}</span>
          </div>
          <div className="schemas">{schemas.map((schema) => link(name, schema))}</div>
        </li>
      ))}
    </ul>
  );
}
