# The run that scripts/make-golden-journals records.
- id: llm-scripted
  disabled: false
  config:
    models:
      golden:
        - reasoning: Look before changing anything.
          calls:
            - {name: read, arguments: {file_path: notes.txt}}
            - {name: grep, arguments: {pattern: café}}
            - {name: todo_write, arguments: {todos: [{content: Mend the notes, status: in_progress}]}}
        - text: Now the changes, 修改.
          calls:
            - {name: edit, arguments: {file_path: notes.txt, old_string: café, new_string: tea}}
            - {name: write, arguments: {file_path: new.txt, content: "new\n"}}
        - calls:
            - {name: bash, arguments: {command: "echo out; exit 3", description: Fail}}
            - {name: bash, arguments: {command: "sleep 600", description: Wait, run_in_background: true}}
            - {name: no_such_tool}
        - calls:
            - {name: read, arguments: {file_path: long.txt}}
        - text: The notes are mended.
        - text: There is nothing more to do.
        - text: No, that was all.
      tree:
        - calls:
            - {name: create_goal, arguments: {objective: Count the notes, max_goal_rounds: 1}}
            - {name: schedule_create, arguments: {prompt: Look again, after_seconds: 3600}}
            - {name: schedule_delete, arguments: {id: schedule-1}}
            - {name: subagent, arguments: {description: Read, prompt: Read the notes, model: scripted/child}}
            - {name: workflow, arguments: {meta: {name: check, description: Check}, script: 'phase("Check"); log(Date.now() > 0); return agent("Check", {model: "scripted/child"})'}}
        - text: There is one note.
        - text: Still one.
      child:
        - calls:
            - {name: read, arguments: {file_path: notes.txt}}
        - text: It says café.
- {id: schedule, disabled: false}
