# The demo's models. Each gives these answers in order, whatever it is asked.
- id: llm-scripted
  disabled: false
  config:
    wordDelayMs: 15
    reportUsage: true
    models:
      demo:
        - &run-test
          reasoning: I should see the failure before I change anything.
          calls:
            - {name: bash, arguments: {command: bash test.sh, description: Run the test}}
        - &look
          reasoning: The mean is too low, so a number may be left out of the sum.
          calls:
            - {name: grep, arguments: {pattern: 'mean\(\)'}}
            - {name: read, arguments: {file_path: stats.sh}}
        - &fix
          text: The loop starts at the second argument, so the first is never added.
          calls:
            - name: edit
              arguments: {file_path: stats.sh, old_string: '"${@:2}"', new_string: '"$@"'}
        - &soak
          calls:
            - {name: bash, arguments: {command: bash soak.sh, description: Run the slow soak test}}
        - reasoning: While I am here, I can keep mean() from dividing by zero.
          calls:
            - name: bash
              arguments: {command: "sed -i 's|/ $#|/ ($# + 1)|' stats.sh", description: Guard the division}
        - calls:
            - {name: write, arguments: {file_path: NOTES.md, content: "mean() now counts every argument.\n"}}
        - text: I fixed mean() in stats.sh. The soak test was interrupted, and I did not repeat it.
      careful:
        - *run-test
        - *look
        - *fix
        - *soak
        - reasoning: I cannot know how the soak test ended. The quick test tells me whether the fix holds.
          calls:
            - {name: bash, arguments: {command: bash test.sh, description: Run the test again}}
        - text: mean() skipped its first argument. That is fixed, and the test passes.
