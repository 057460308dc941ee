import type { ReactNode } from "react";

import { addressOf, go } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef } from "../api/fragments";
import { Section, useTitle } from "../ui/bits";
import { Finder } from "../ui/Finder";
import { count } from "../ui/kinds";
import { Link, RefLink } from "../ui/links";
import { Loaded } from "../ui/states";
import { CatalogFields, CatalogTree } from "./Browse";
import { RecentChanges } from "./Changes";
import { Failing } from "./Failing";

const Home = graphql(
  `
    query Home {
      viewer {
        admin
      }
      catalogs {
        ...CatalogFields
      }
      core: assets(filter: { tier: CORE }, first: 10) {
        nodes {
          ...AssetRef
          description
        }
      }
    }
  `,
  [AssetRef, CatalogFields],
);

export function Start(): ReactNode {
  useTitle(undefined);
  return (
    <div className="page start">
      <Loaded query={useData(Home, {})}>
        {({ viewer, catalogs, core }) =>
          catalogs.length === 0 ? (
            <Nothing admin={viewer.admin} />
          ) : (
            <>
              <div className="hero">
                <h1>Where does it come from, and where does it go?</h1>
                <Finder
                  main
                  label={`Search ${count(
                    catalogs.reduce((sum, { assetCount }) => sum + assetCount, 0),
                    "asset",
                  )}, their columns and tasks`}
                  onPick={(ref) => go(addressOf(ref))}
                />
              </div>
              <div className="tiles">
                <Section title="Catalogs">
                  <CatalogTree catalogs={catalogs} />
                </Section>
                <div className="stack">
                  <Section title="Failing now">
                    <Failing />
                  </Section>
                  <Section title="Core assets">
                    {core.nodes.length === 0 && (
                      <p className="muted">None yet. Edit an asset and set its tier to Core to list it here.</p>
                    )}
                    <ul className="rows">
                      {core.nodes.map((asset) => (
                        <li key={asset.id}>
                          <RefLink to={asset} place />
                          <p className="muted clip">{asset.description}</p>
                        </li>
                      ))}
                    </ul>
                  </Section>
                </div>
                <Section title="Recent changes" aside={<Link to={{ page: "changes" }}>See all</Link>}>
                  <RecentChanges />
                </Section>
              </div>
            </>
          )
        }
      </Loaded>
    </div>
  );
}

const FIRST_STEPS = {
  "A dbt project, after dbt docs generate": "lineage import dbt target/",
  "A folder of SQL files": "lineage import sql models/ --dialect postgres",
  "Airflow, Spark or Flink, through OpenLineage": `OPENLINEAGE_URL=${new URL(".", location.href).href.slice(0, -1)}\nOPENLINEAGE_API_KEY=$(lineage token --admin)`,
  "Or look around an example first": "lineage serve --demo --listen 127.0.0.1:4001",
};

function Nothing({ admin }: { admin: boolean }): ReactNode {
  if (!admin) {
    return (
      <div className="hero">
        <h1>There is nothing here that you may see</h1>
        <p className="muted">
          Either no lineage has been loaded, or none of your groups has a grant. An administrator can tell which.
        </p>
      </div>
    );
  }
  return (
    <div className="hero">
      <h1>No lineage yet</h1>
      <p className="muted">Load some from a terminal in the server’s folder. It appears here as it arrives.</p>
      {Object.entries(FIRST_STEPS).map(([title, command]) => (
        <Section key={title} title={title}>
          <pre className="code">{command}</pre>
        </Section>
      ))}
    </div>
  );
}
