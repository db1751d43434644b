# Each entry is one run of dsh, in an empty folder and home. The model and the user are scripted.
- name: greets whom the model names
  prompt: Greet Ana
  model:
    - calls: [{ name: NAME_tool, arguments: { who: Ana } }]
  expect:
    results: ["Hello, Ana!"]

- name: says where the session is
  prompt: /NAME
  expect:
    output: [This is turn 0]
