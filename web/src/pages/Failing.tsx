import type { ReactNode } from "react";

import { graphql, useData } from "../api/client";
import { AssetRef } from "../api/fragments";
import { Place, State } from "../ui/bits";
import { lookOf, placeOf, titleOf } from "../ui/kinds";
import { KindIcon, Link } from "../ui/links";
import { Loaded } from "../ui/states";

const Unhealthy = graphql(
  `
    query Unhealthy {
      unhealthy(first: 5) {
        totalCount
        nodes {
          ...AssetRef
          health
        }
      }
    }
  `,
  [AssetRef],
);

export function Failing(): ReactNode {
  return (
    <Loaded query={useData(Unhealthy, {})}>
      {({ unhealthy: { totalCount, nodes } }) =>
        totalCount === 0 ? (
          <p className="muted">Nothing has failed or is late.</p>
        ) : (
          <ul className="rows">
            {nodes.map((asset) => (
              <li key={asset.id} className="line">
                <Link className="ref" to={{ asset: asset.name, view: "causes" }}>
                  <KindIcon look={lookOf(asset)} />
                  <span className="title">{titleOf(asset)}</span> <Place of={placeOf(asset)} />
                </Link>
                <span className="end">
                  <State of={asset.health} />
                </span>
              </li>
            ))}
            {totalCount > nodes.length && (
              <li>
                <Link to={{ page: "reports", view: "failing" }}>All {totalCount.toLocaleString("en")}</Link>
              </li>
            )}
          </ul>
        )
      }
    </Loaded>
  );
}
