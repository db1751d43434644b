- insert:
    # Its tool is called bash too. Coming first, it takes the place of the next row's when enabled.
    - { id: tool-bash-persistent, name: tool-bash-persistent, disabled: true }
    - { id: tool-bash, name: tool-bash }
    - { id: jobs, name: jobs }
    - { id: tool-jobs, name: tool-jobs }
    - { id: tool-terminal, name: tool-terminal, disabled: true }
    - id: tool-lsp
      name: tool-lsp
      disabled: true
      config:
        servers:
          clangd:
            command: clangd
            extensionToLanguage: { .c: c, .h: cpp, .cc: cpp, .cpp: cpp, .cxx: cpp, .hh: cpp, .hpp: cpp }
          gopls:
            command: gopls
            extensionToLanguage: { .go: go }
          pyright:
            command: pyright-langserver
            args: [--stdio]
            extensionToLanguage: { .py: python, .pyi: python }
          rust-analyzer:
            command: rust-analyzer
            extensionToLanguage: { .rs: rust }
          typescript:
            command: typescript-language-server
            args: [--stdio]
            extensionToLanguage: { .ts: typescript, .tsx: typescriptreact, .js: javascript, .jsx: javascriptreact }
