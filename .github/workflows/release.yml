# Builds and checks the packages of a tag for both architectures, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the user namespaces that the sandbox needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: rustup update stable
      - run: scripts/package
      - run: scripts/check-packages target/release/dsh
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/package/*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: packages
          merge-multiple: true
      - name: Attach the packages and their checksums
        working-directory: packages
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "CHANGELOG.md says what has changed." -- *
