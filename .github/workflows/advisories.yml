name: Advisories

on:
  schedule:
    - cron: "17 5 * * *"
  pull_request:
    paths: [Cargo.lock, .config/deny.toml]

permissions:
  contents: read

jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
      - uses: mamba-org/setup-micromamba@v2
      - run: '"$(ci/tool cargo-deny)" --locked check --config .config/deny.toml advisories'
