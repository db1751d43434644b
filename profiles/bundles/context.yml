- insert:
    - { id: commands, name: commands }
    - { id: command-settings, name: command-settings }
    # Ahead of the instructions, so that a referenced file brings those of its folder.
    - { id: file-references, name: file-references }
    - { id: agent-instructions, name: agent-instructions }
    - { id: skill, name: skill }
    # After the skills, so that a command of the user's own with one of their names wins.
    - { id: command-init, name: command-init }
    - { id: command-changes, name: command-changes }
    - { id: command-figures, name: command-figures }
    - { id: memory, name: memory }
    - { id: tool-todo, name: tool-todo }
    - { id: plan-mode, name: plan-mode }
    - { id: repeat-tool-reminder, name: repeat-tool-reminder }
    - { id: check-reminder, name: check-reminder }
    - { id: git-status, name: git-status }
    - { id: image-descriptions, name: image-descriptions }
