# The agents run at once, so each line of the model says which request it answers.
- name: a teammate claims a task, does it, and writes to the lead
  prompt: Get the docs written
  model:
    - when: Get the docs written
      calls:
        - { name: team_task_create, arguments: { subject: Write, description: The manual } }
        - { name: team_task_create, arguments: { subject: Check, description: The manual, blocked_by: [1] } }
        - { name: team_task_update, arguments: { task_id: 2, expected_revision: 1, action: claim } }
        - { name: team_task_update, arguments: { task_id: 1, expected_revision: 1, action: set_dependencies, blocked_by: [2] } }
        - { name: spawn_teammate, arguments: { name: writer, description: Writes, prompt: Take task 1 } }
    - when: You are writer
      calls:
        - { name: team_task_update, arguments: { task_id: 1, expected_revision: 1, action: claim } }
        - { name: write, arguments: { file_path: manual.md, content: How to use it } }
        - { name: team_task_update, arguments: { task_id: 1, expected_revision: 2, action: complete } }
        - { name: team_message, arguments: { target: lead, message: The manual is ready } }
  expect:
    results: ['"ready":true', '"waitsFor":[1]', waits for 1, would wait for itself, writer has started]
    sent: ["Message from writer: The manual is ready"]
    files: { manual.md: How to use it }

- name: the board outlives the process, a stale change is refused, and mail wakes a teammate
  after: session
  prompt: Now have it checked
  model:
    - when: Now have it checked
      calls:
        - { name: team_wait }
        - { name: team_task_update, arguments: { task_id: 1, expected_revision: 1, action: delete } }
        - { name: team_task_list, arguments: { ready: true } }
        - { name: team_message, arguments: { target: writer, message: Check it too, wake: true } }
    - when: "Message from lead: Check it too"
      calls: [{ name: write, arguments: { file_path: checked, content: "yes" } }]
  expect:
    results: [Nobody else is working, now at revision 3, '"subject":"Check"', writer has it]
    files: { checked: "yes" }

- name: the panel shows the team
  after: session
  prompt: /panels
  expect:
    output: ["writer: completed", "#1 Write: completed, writer"]
