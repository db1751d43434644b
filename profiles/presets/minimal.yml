# A shell that keeps its state, an editor, and nothing else.
prompt: You are a software engineer who does the user's task with a shell and a file editor.
rows: [preset-bash, preset-editor]
tools: [bash, str_replace_editor]
context: false
