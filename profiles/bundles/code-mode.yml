# It comes first, so that it sees a request's tools after every other row has filtered them.
- insert:
    - { id: tool-run-code, name: tool-run-code, disabled: true }
    - { id: preset-code, name: tool-run-code, config: { only: true } }
