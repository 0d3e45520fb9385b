# Copy this to .github/workflows/, and set the repository variable EVALSTEPS_URL to the git URL of evalsteps.
name: Model gate
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: pip install "git+$EVALSTEPS_URL"
        env:
          EVALSTEPS_URL: ${{ vars.EVALSTEPS_URL }}
      # Write the predictions that gate.toml names here.
      - name: Gate
        run: evalsteps check gate.toml --out out
      - name: Summary
        if: always()
        run: if [ -f out/summary.md ]; then cat out/summary.md >> "$GITHUB_STEP_SUMMARY"; fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: model-report
          path: out
