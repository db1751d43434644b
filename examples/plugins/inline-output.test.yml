- name: the model gets the output in place of the command
  prompt: Explain !{cat version} to me
  files: { version: "4.2.0" }
  expect:
    sent: ["Explain \n$ cat version\n4.2.0\n to me"]

- name: other messages stay as they are
  prompt: Is a != {b}?
  expect:
    sent: ["Is a != {b}?"]
