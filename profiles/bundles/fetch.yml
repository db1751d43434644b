- insert:
    - { id: tool-web-fetch, name: tool-web-fetch }
    - { id: tool-web-search, name: tool-web-search }
    # With no engine named, the first of these that is set up is used.
    - { id: web-search-searxng, name: web-search-searxng }
    - { id: web-search-deepseek, name: web-search-deepseek }
    - { id: web-search-exa, name: web-search-exa }
