extends: base
bundles: [acp]
