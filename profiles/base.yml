# Everything but a front end. Hooks, tools and prompt sections come in the order of their rows.
bundles:
  - core
  - autonomy
  - access
  - llm
  - sandbox
  - shell
  - workspace
  - fetch
  - context
  - delegation
  - external
  - snapshots
  - compaction
  - rehearsal
