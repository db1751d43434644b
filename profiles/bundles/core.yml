- insert:
    - {id: journal, name: journal}
    - {id: sessions, name: sessions}
    - {id: library, name: library}
    - {id: configuration, name: configuration}
    - {id: blobs, name: blobs}
    - {id: tools, name: tools}
    # Ahead of every hook that reads a session's permission, since it sets a subagent's.
    - {id: subagents, name: subagents}
    # Ahead of the budget, so that a run whose time is up is still checked.
    - {id: scoring, name: scoring}
    - {id: agent-presets, name: agent-presets}
    - {id: system-prompt, name: system-prompt}
    - {id: agent-loop, name: agent-loop}
