// A hub's "+N more": search its neighbours, and put the ones that matter on the canvas.

import { useState, type ReactNode } from "react";

import { amend, join, split, useAddress } from "../address";
import { graphql, useData } from "../api/client";
import { AssetRef } from "../api/fragments";
import { STEP, writeExpansion, type Expansion } from "../graph/expansions";
import { useSettled } from "../ui/bits";
import { words } from "../ui/kinds";
import { Link, RefLink } from "../ui/links";
import { Loaded } from "../ui/states";

const More = graphql(
  `
    query More($asset: String!, $direction: Direction!, $text: String) {
      asset(name: $asset) {
        neighbors(direction: $direction, text: $text, first: 50) {
          nodes {
            node {
              __typename
              ...AssetRef
            }
          }
        }
      }
    }
  `,
  [AssetRef],
);

export function MoreNeighbors({ asset, direction }: Expansion): ReactNode {
  const address = useAddress();
  const [text, setText] = useState("");
  const query = useData(More, { asset, direction, text: useSettled(text) });
  const added = split(address.with);
  return (
    <>
      <header className="about">
        <h2>{words(direction)}</h2>
        <p className="muted wrap">of {asset}</p>
      </header>
      <input
        type="search"
        autoFocus
        aria-label="Search the neighbours"
        placeholder="Search the neighbours"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <div className="toolbar">
        <button onClick={() => amend({ open: join(...split(address.open), writeExpansion({ asset, direction })) })}>
          Draw the next {STEP}
        </button>
        <Link to={{ asset, direction }}>See them all as a list</Link>
      </div>
      <Loaded query={query}>
        {(data) => {
          const found = (data.asset?.neighbors.nodes ?? [])
            .map(({ node }) => node)
            .filter((node) => node.__typename === "Asset");
          return found.length === 0 ? (
            <p className="muted">Nothing matches.</p>
          ) : (
            <ul className="rows tight">
              {found.map((next) => (
                <li key={next.id} className="line">
                  <RefLink to={next} place />
                  <button
                    className="end"
                    aria-label={`Draw ${next.name}`}
                    disabled={added.includes(next.name)}
                    onClick={() => amend({ with: join(...added, next.name) })}
                  >
                    Draw
                  </button>
                </li>
              ))}
            </ul>
          );
        }}
      </Loaded>
    </>
  );
}
