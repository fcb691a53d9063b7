name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    # ./dev installs everything else with apt, and the packages take their oldest glibc from this system.
    container: debian:12
    timeout-minutes: 120
    steps:
      - name: Install git, without which a checkout is only an archive
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git zstd
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/tensmith-dev/tidy
          key: build-${{ github.sha }}
          restore-keys: build-
      - run: .ci/run
      - name: Make the packages of a release
        if: github.ref_type == 'tag'
        run: ./dev package
      - uses: actions/upload-artifact@v4
        if: github.ref_type == 'tag'
        with:
          name: packages
          path: build/packages
          if-no-files-found: error
