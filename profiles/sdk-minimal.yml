extends: sdk
bundles: [sdk-minimal]
