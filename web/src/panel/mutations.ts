import { graphql } from "../api/client";
import { Done } from "../api/fragments";

export const UpdateAsset = graphql(`
  mutation UpdateAsset($input: AssetUpdateInput!) {
    done: assetUpdate(input: $input) {
      revision
      userErrors {
        code
        message
      }
    }
  }
`);

export const UpdateColumn = graphql(
  `
    mutation UpdateColumn($input: ColumnUpdateInput!) {
      done: columnUpdate(input: $input) {
        ...Done
      }
    }
  `,
  [Done],
);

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

export const SetClass = graphql(
  `
    mutation SetClass($column: String!, $class: String!, $reason: String!) {
      done: classificationSet(column: $column, class: $class, reason: $reason) {
        ...Done
      }
    }
  `,
  [Done],
);

export const OverrideClass = graphql(
  `
    mutation OverrideClass($column: String!, $class: String!, $reason: String!) {
      done: classificationOverride(column: $column, class: $class, reason: $reason) {
        ...Done
      }
    }
  `,
  [Done],
);

export const ClearClass = graphql(
  `
    mutation ClearClass($column: String!, $class: String!, $reason: String!) {
      done: classificationClear(column: $column, class: $class, reason: $reason) {
        ...Done
      }
    }
  `,
  [Done],
);
