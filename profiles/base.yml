# Everything but a front end. Hooks, tools and prompt sections come in the order of their rows.
bundles:
  - code-mode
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
  - script
  - snapshots
  - compaction
  - rehearsal
  - presets
