# Before every guard, so that they judge a call as a hook has rewritten it.
- insert:
    - { id: hooks, name: hooks }
