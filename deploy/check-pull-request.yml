# A GitHub Actions workflow: checks a pull request's SQL against a Lineage server, and comments with the result.
# Copy it to .github/workflows/. The runner needs `lineage` on its PATH, and a route to the server.
name: lineage
on:
  pull_request:
    paths: ["sql/**"]

permissions:
  contents: read
  pull-requests: write

jobs:
  check:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4

      # The options are those of `lineage import sql`. Files that the server already has are passed over, and with
      # --prune those that are gone count as deleted. For dbt: `dbt compile`, then `lineage check target`.
      - name: Check
        id: check
        env:
          LINEAGE_URL: ${{ vars.LINEAGE_URL }}
          LINEAGE_TOKEN: ${{ secrets.LINEAGE_TOKEN }} # needs only `read`, and `code` for expressions
        run: |
          status=0
          lineage check sql --prune --dialect postgres --catalog shop --format markdown > check.md || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          [ "$status" -ne 2 ]

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: gh pr comment "$PULL_REQUEST" --body-file check.md

      # 1 is BREAKING, and 3 is UNKNOWN. To let UNKNOWN pass, test for == '1'.
      - name: Verdict
        if: steps.check.outputs.status != '0'
        run: exit 1
