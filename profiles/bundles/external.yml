# Their tools are offered only to the presets that name these rows.
- insert:
    - { id: preset-claude-code, name: subagent-claude-code }
    - { id: preset-codex, name: subagent-codex }
    # It needs a command.
    - { id: preset-acp, name: subagent-acp, disabled: true }
