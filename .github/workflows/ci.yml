name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      # The runner's image has Node, conda and Chrome.
      - run: .ci/run
      - uses: actions/upload-artifact@v5
        with:
          name: tidegate
          path: build/tidegate.tgz
          if-no-files-found: error
