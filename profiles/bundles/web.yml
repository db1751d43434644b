- insert:
    - {id: web, name: web}
    - {id: acp-http, name: acp-http}
    # The model of the demo that needs no key. Its project is plugins/web/demo.
    - id: llm-demo
      name: llm-scripted
      config:
        provider: demo
        wordDelayMs: 25
        reportUsage: true
        afterwards: My answers in this demo are scripted, and that was the last one. Connect a model, and start a new session to work on your own code.
        models:
          agent:
            - reasoning: I should see the failure before I change anything.
              text: I will run the test first.
              calls:
                - name: todo_write
                  arguments:
                    todos:
                      - {content: Reproduce the failure, status: in_progress}
                      - {content: Fix its cause, status: pending}
                      - {content: Run the test again, status: pending}
                - {name: bash, arguments: {command: bash test.sh, description: Run the test}}
            - reasoning: A discount of 15% took nothing off. I will read the function while a subagent finds its callers.
              calls:
                - {name: read, arguments: {file_path: invoice.sh}}
                - name: subagent
                  arguments:
                    description: Find the callers
                    prompt: Find every use of with_discount, and say whether any relies on its rounding.
                    model: demo/scout
                    run_in_background: false
            - text: "The shell divides whole numbers, so `15 / 100` is 0 before it is multiplied. Multiplying first keeps the cents."
              calls:
                - name: edit
                  arguments: {file_path: invoice.sh, old_string: '$1 * ($2 / 100)', new_string: '$1 * $2 / 100'}
                - {name: bash, arguments: {command: bash test.sh, description: Run the test again}}
            - calls:
                - name: todo_write
                  arguments:
                    todos:
                      - {content: Reproduce the failure, status: completed}
                      - {content: Fix its cause, status: completed}
                      - {content: Run the test again, status: completed}
            - text: |
                `with_discount` divided before it multiplied, so every discount under 100% came to nothing.

                | 15% off 20.00 | Before | After |
                |---|---|---|
                | In cents | 2000 | 1700 |

                My answers were scripted, but the tools, the sandbox and the journal are real. Open **Trajectory** to see each request and diff, and to fork or rewind from any event.
          scout:
            - calls:
                - {name: grep, arguments: {pattern: with_discount}}
            - text: Only test.sh calls it, twice, and neither call relies on its rounding.
