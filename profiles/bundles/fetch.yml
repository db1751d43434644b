- insert:
    - { id: tool-web-fetch, name: tool-web-fetch }
    - { id: tool-web-search, name: tool-web-search }
    # With no engine named, the first of these is used that the user has set up, or that is the model's provider.
    - { id: web-search-searxng, name: web-search-searxng }
    - { id: web-search-deepseek, name: web-search-deepseek }
    - { id: web-search-exa, name: web-search-exa }
