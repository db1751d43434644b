extends: base
bundles: [web]
