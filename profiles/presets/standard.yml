# The profile as it is: its system prompt, all its tools, and all the context that its rows give.
context: true
