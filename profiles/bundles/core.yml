- insert:
    - {id: journal, name: journal}
    - {id: library, name: library}
    - {id: blobs, name: blobs}
    - {id: tools, name: tools}
    # Ahead of every hook that reads a session's permission, since it sets a subagent's.
    - {id: subagents, name: subagents}
    - {id: agent-presets, name: agent-presets}
    - {id: system-prompt, name: system-prompt}
    - {id: agent-loop, name: agent-loop}
