- name: the other program runs, and only the first word is swapped
  prompt: Install it
  config: { swaps: { npm: echo pnpm } }
  model:
    - calls: [{ name: bash, arguments: { command: npm install npm, description: Install } }]
    - calls: [{ name: bash, arguments: { command: echo npm, description: Say } }]
  expect:
    results: [pnpm install npm, npm]
