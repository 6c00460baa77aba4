# Copy to .github/workflows/. Fuzzes in shards, times the catalog, and reports on the whole history.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night starts from the history that the one before it left.
concurrency: assay-nightly

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: |
          ci/install build
          ci/configure -DASSAY_TESTS=OFF
          cmake --build build --target assay
          tar -czf assay.tar.gz build/assay
      - uses: actions/upload-artifact@v4
        with: { name: program, path: assay.tar.gz, retention-days: 1 }

  fuzz:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: program }
      - uses: actions/cache/restore@v4
        with: { path: assay-out/history.db, key: assay-history- }
      - name: Fuzz
        env:
          SHARD: ${{ strategy.job-index }}/${{ strategy.job-total }}
        # Findings are for the report to judge, once the shards are together.
        run: |
          ci/install build
          tar -xzf assay.tar.gz
          build/assay fuzz --time 2h --shard "$SHARD" --seed "$GITHUB_RUN_ID" || (($? == 1))
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: "shard-${{ matrix.shard }}", path: assay-out/history.db, overwrite: true }

  report:
    needs: [build, fuzz]
    if: always() && needs.build.result == 'success'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: program }
      - uses: actions/download-artifact@v4
        with: { pattern: shard-*, path: shards }
      - name: Merge and time
        # Hosted runners have a new name each time. Their processors are still told apart.
        run: |
          ci/install build
          tar -xzf assay.tar.gz
          build/assay merge shards/*/history.db
          build/assay bench --backend cpu --machine ubuntu-24.04 || (($? == 1))
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: assay-out/history.db
          key: assay-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report
        if: always()
        run: build/assay report --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: report, path: assay-out, overwrite: true }
