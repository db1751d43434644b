# All that standard has, and the agent can write plugins and presets, which the user approves.
extends: standard
rows: [preset-creator]
