# Copy to .github/workflows/. Checks Triton kernels on a runner with no GPU and no CUDA toolkit.
name: triton

on: [push, pull_request]

permissions:
  contents: read

jobs:
  # In another project, install a wheel that you have kept in place of this job's.
  wheel:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - run: ci/install build && pip wheel --no-deps --wheel-dir dist .
      - uses: actions/upload-artifact@v4
        with: { name: wheel, path: dist }

  check:
    needs: wheel
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - uses: actions/download-artifact@v4
        with: { name: wheel }
      # Compiling takes much of a first run, and Triton keeps what it has compiled here.
      - uses: actions/cache@v4
        with:
          path: ~/.triton/cache
          key: triton-${{ github.sha }}
          restore-keys: triton-
      - run: pip install assay_kernels-*.whl
      - run: python examples/triton/check_softmax.py
