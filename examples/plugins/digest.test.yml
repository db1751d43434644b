- name: the other model reads the file, and the agent gets only its answer
  prompt: Why did the build fail?
  config: { model: deepseek-flash }
  files: { build.log: "compiling\nerror: disk full\n" }
  model:
    - calls: [{ name: digest, arguments: { path: build.log, question: What went wrong? } }]
    - { when: "error: disk full", text: The disk was full. }
  expect:
    results: [The disk was full.]
    events: [script/call, script/request, script/answer]

- name: a file that is not there costs no request
  prompt: Why did the build fail?
  model:
    - calls: [{ name: digest, arguments: { path: absent.log, question: What went wrong? } }]
  expect:
    results: [absent.log]
