# Copy to .github/workflows/. Checks a pull request's kernels, and times them against its base.
name: pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: assay-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: { path: new }
      - uses: actions/checkout@v4
        with: { path: old, ref: "${{ github.event.pull_request.base.sha }}" }
      - name: Build both
        run: |
          for side in old new; do
            "$side/ci/install" build
            "$side/ci/configure" -DASSAY_TESTS=OFF
            cmake --build "$side/build" --target assay
          done
      - name: Check
        run: new/build/assay check --markdown "$GITHUB_STEP_SUMMARY" --junit assay-out/check.xml
      - name: Compare
        # Both on this one runner, in turns: times from two runners cannot be compared.
        run: |
          status=0
          new/build/assay compare old/build/assay new/build/assay --time 30m \
            --markdown "$GITHUB_STEP_SUMMARY" --json assay-out/comparison.json \
            -- --backend cpu --dtype f32 || status=$?
          # Noise is no reason to fail, but a program that crashed or hung is.
          if ((status == 3)) && jq -e '.obstacles == []' assay-out/comparison.json; then
            echo "::warning::The comparison could not decide: see the summary."
          else
            exit "$status"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: results, path: assay-out, if-no-files-found: ignore }
