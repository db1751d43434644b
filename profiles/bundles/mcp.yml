# After the rows that filter tools, so that they filter the servers' too.
- insert:
    - { id: mcp, name: mcp }
