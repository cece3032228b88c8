name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: First make the latest night the baseline, whatever its results
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: nightly

jobs:
  gpu:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.10
            3.11
      - run: pip install tox tox-uv

      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: .parity/nightly
          key: parity-nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: parity-nightly-
      - run: rm -f .parity/nightly/summary.md .parity/nightly/report.html

      - name: Accept the latest night
        if: inputs.accept
        run: tox exec -e nightly -- parity accept

      - run: tox -e nightly -- --junitxml=junit.xml

      - name: Keep the history, also of a failing night
        if: always()
        uses: actions/cache/save@v4
        with:
          path: .parity/nightly
          key: parity-nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Publish the summary
        if: always()
        run: cat .parity/nightly/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: parity-nightly
          include-hidden-files: true
          path: |
            .parity/nightly
            junit.xml
