# The tools of a row whose id starts with "preset-" are offered only to the presets that name it.
- insert:
    - { id: preset-bash, name: tool-bash-persistent }
    - { id: preset-editor, name: tool-str-replace-editor }
