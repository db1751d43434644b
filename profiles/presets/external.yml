# All that standard has, and tools that hand a task to Claude Code or to Codex.
extends: standard
rows: [preset-claude-code, preset-codex]
