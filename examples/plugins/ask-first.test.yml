- name: a refused command does not run, and others are not asked about
  prompt: Clean up
  files: { build/a: kept }
  model:
    - &remove { calls: [{ name: bash, arguments: { command: rm -rf build, description: Remove } }] }
    - calls: [{ name: bash, arguments: { command: echo fine, description: Say } }]
  user: ["No"]
  expect:
    results: ["the user answered: No", fine]
    files: { build/a: kept }

- name: with nobody there it is refused
  after: home
  prompt: Clean up
  model: [*remove]
  expect:
    results: [nobody is there]
    files: { build/a: kept }

- name: always lets it run
  after: home
  prompt: Clean up
  model: [*remove]
  user: [Always]
  expect:
    files: { build/a: null }

- name: and a later session is not asked
  after: home
  prompt: Clean up
  files: { build/a: again }
  model: [*remove]
  expect:
    files: { build/a: null }
