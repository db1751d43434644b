- name: the agent adds a note
  prompt: Remember the port
  model:
    - calls: [{ name: notes, arguments: { note: The server is on 8080 } }]
  expect:
    results: ['["The server is on 8080"]']

- name: the user adds one through the panel, in another session
  after: home
  prompt: /panel notes
  user: [Use tabs, Add]

- name: the panel and the status item show both
  after: home
  prompt: /panels
  expect:
    output: ["notes: 2", "1. The server is on 8080", "2. Use tabs", "[Add] [Remove the last]"]

- name: the flag chooses other notes
  after: home
  flags: [notebook=holiday]
  prompt: /notes
  expect:
    output: [There are no notes.]
