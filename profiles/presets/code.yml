# All that standard has, but the model calls its tools from TypeScript, through run_code alone.
extends: standard
rows: [preset-code]
