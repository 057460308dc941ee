name: Lineage check
description: Says what a pull request's SQL, dbt and BI changes would break and which values they alter, in one comment.

inputs:
  path:
    description: The repository, or a folder of it.
    default: .
  base:
    description: The branch to compare with.
    default: ${{ github.base_ref }}
  arguments:
    description: More flags for `lineage check`, such as `--fail-on changes`.
    default: ""
  github-token:
    description: Posts the comment. It needs `pull-requests` set to `write`.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: find
      shell: bash
      run: |
        if ! command -v lineage > /dev/null; then
          sources=$(cd "$GITHUB_ACTION_PATH" && find Cargo.lock src -type f -print0 | sort -z | xargs -0 cat | sha256sum)
          echo "sources=${sources%% *}" >> "$GITHUB_OUTPUT"
          echo "$RUNNER_TEMP/lineage/bin" >> "$GITHUB_PATH"
        fi

    - id: cache
      if: steps.find.outputs.sources
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/lineage
        key: lineage-${{ runner.os }}-${{ runner.arch }}-${{ steps.find.outputs.sources }}

    - if: steps.find.outputs.sources && !steps.cache.outputs.cache-hit
      shell: bash
      env:
        LINEAGE_SKIP_WEB: "1"
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/lineage"

    # Saved here, since a cache is otherwise kept only by a job that passes.
    - if: steps.find.outputs.sources && !steps.cache.outputs.cache-hit
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/lineage
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: python3 "$GITHUB_ACTION_PATH/deploy/pull_request.py"
