// What a catalog's page does with lineage: a query, paging, a mutation and a subscription.

import { firstValueFrom } from "rxjs";

import { connect } from "./client.js";
import { graphql } from "./gql/index.js";

const Sources = graphql(`
  query Sources($name: String!) {
    asset(name: $name) {
      id
      description
      upstream(depth: 1) {
        assets {
          nodes {
            id
            name
          }
        }
      }
    }
    revision
  }
`);

const Assets = graphql(`
  query Assets($pattern: String!, $after: String) {
    assets(filter: { pattern: $pattern }, first: 5, after: $after) {
      totalCount
      edges {
        node {
          id
          name
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

const Describe = graphql(`
  mutation Describe($name: String!, $description: String!) {
    assetUpsert(input: { name: $name, description: $description }) {
      asset {
        id
        description
      }
      userErrors {
        message
      }
    }
  }
`);

const Changes = graphql(`
  subscription Changes($name: String!, $after: String) {
    lineageChanged(filter: { upstreamOf: $name }, after: $after) {
      cursor
      summary
    }
  }
`);

const client = connect(process.env.LINEAGE_URL ?? "http://127.0.0.1:4000", process.env.LINEAGE_TOKEN ?? "");
const name = "warehouse.mart.daily_revenue";

const { data: first } = await client.query({ query: Sources, variables: { name } });
console.log("Sources:", first?.asset?.upstream.assets.nodes.map((source) => source.name).join(", "));

// The cache joins the pages into one list.
const list = client.watchQuery({ query: Assets, variables: { pattern: "warehouse.*" } });
let page = (await list.refetch()).data?.assets.pageInfo;
while (page?.hasNextPage) page = (await list.fetchMore({ variables: { after: page.endCursor } })).data?.assets.pageInfo;
const all = client.readQuery({ query: Assets, variables: { pattern: "warehouse.*" } })?.assets;
console.log(`Paged: ${all?.edges.length} of ${all?.totalCount}`);

const description = `Reviewed at ${new Date().toISOString()}`;
const { data: written } = await client.mutate({ mutation: Describe, variables: { name, description } });
const [refusal] = written?.assetUpsert.userErrors ?? [];
if (refusal) throw new Error(refusal.message);
// The answer has the asset's id, so the first query's result is up to date without asking again.
console.log("Cached:", client.readQuery({ query: Sources, variables: { name } })?.asset?.description);

// Following from the revision that was read misses nothing, however late the subscription starts.
const heard = await firstValueFrom(client.subscribe({ query: Changes, variables: { name, after: first?.revision } }));
console.log("Heard:", heard.data?.lineageChanged.summary);
