name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # The reference tables are not in the repository. Name an archive of them in the repository
      # variable FITLINE_REFERENCE_URL; without it, the tests that need them are skipped.
      - name: Fetch the reference tables
        if: vars.FITLINE_REFERENCE_URL != ''
        env:
          URL: ${{ vars.FITLINE_REFERENCE_URL }}
        run: mkdir ../shared && curl --fail --location "$URL" | tar -xz -C ../shared
      - run: bash .ci/run
        env:
          CI: ${{ vars.FITLINE_REFERENCE_URL != '' && 'true' || '' }}
