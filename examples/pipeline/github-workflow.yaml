# For the repository that holds your registry: save as .github/workflows/registry.yaml.
name: registry

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1" # each week, so that the snapshot never nears its expiry

permissions:
  contents: read

env:
  SNAPSHOT_URL: ${{ vars.SNAPSHOT_URL }}

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx install vendor/admitd-*.whl
      - run: ./release.sh check >> "$GITHUB_STEP_SUMMARY"
        env:
          SNAPSHOT_TOKEN: ${{ secrets.SNAPSHOT_READ_TOKEN }}

  publish:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    environment: release # holds the key; allow only the main branch to use it
    concurrency: release # one at a time, so that an older snapshot never replaces a newer one
    steps:
      - uses: actions/checkout@v4
      - run: pipx install vendor/admitd-*.whl
      - run: ./release.sh publish >> "$GITHUB_STEP_SUMMARY"
        env:
          REVISION: ${{ github.sha }}
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
          SNAPSHOT_TOKEN: ${{ secrets.SNAPSHOT_WRITE_TOKEN }}
