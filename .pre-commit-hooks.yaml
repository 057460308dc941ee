- id: lineage-check
  name: lineage check
  description: Stops a commit whose SQL, dbt or BI changes break something. It needs `lineage` on the PATH.
  entry: lineage check --base HEAD
  language: system
  pass_filenames: false
  # A commit that only deletes a file lists none.
  always_run: true
