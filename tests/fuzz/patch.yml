- insert:
    - id: outer
      name: cordis:group
      isolate: { llm: false }
      config:
        - id: inner
          group: true
          guard: true
          intercept: { sandbox: { mode: read-only } }
          config:
            - { id: editor, name: tool-str-replace-editor, inject: [fs] }
- id: inner
  insert:
    - { name: "@deepseek-ai/dsh-tool-todo", id: todos, disabled: true }
- id: tool-bash
  config: &limits { timeoutMs: 1000, maxOutputBytes: 2000 }
- { id: tool-bash-persistent, merge: *limits, inject: { sandbox: { network: true } } }
- { id: tool-terminal, use: tool-lsp, merge: { servers: { c: null } } }
- id: system-prompt
  config:
    persona: |
      You are {{model}}.

        Work in {{cwd}}.
