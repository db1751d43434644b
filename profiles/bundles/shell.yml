- insert:
    - { id: tool-bash, name: tool-bash }
    - { id: jobs, name: jobs }
    - { id: tool-jobs, name: tool-jobs }
    # It is called bash too, so it takes the place of tool-bash.
    - { id: tool-bash-persistent, name: tool-bash-persistent, disabled: true }
    - { id: tool-terminal, name: tool-terminal, disabled: true }
