- insert:
    # It takes the place of the rows fs and subprocess, as with --remote.
    - { id: remote, name: remote, disabled: true }
    - { id: sandbox, name: sandbox }
    - { id: subprocess, name: subprocess }
