extends: base
bundles: [sdk]
