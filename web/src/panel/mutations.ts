import { graphql } from "../api/client";
import { Done } from "../api/fragments";

export const Describe = graphql(`
  mutation Describe($input: AssetInput!) {
    done: assetUpsert(input: $input) {
      revision
      userErrors {
        message
      }
    }
  }
`);

export const AddEdge = graphql(
  `
    mutation AddEdge($from: String!, $to: String!, $reason: String!) {
      done: edgeAdd(from: $from, to: $to, reason: $reason) {
        ...Done
      }
    }
  `,
  [Done],
);

export const RemoveEdge = graphql(
  `
    mutation RemoveEdge($from: String!, $to: String!, $reason: String!) {
      done: edgeRemove(from: $from, to: $to, reason: $reason) {
        ...Done
      }
    }
  `,
  [Done],
);
