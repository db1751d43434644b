- insert:
    - {id: headless, name: headless}
    - {id: approval-terminal, name: approval-terminal}
# Nobody would notice a run that started without some of its tools.
- {id: mcp, config: {startupWaitMs: 60000}}
