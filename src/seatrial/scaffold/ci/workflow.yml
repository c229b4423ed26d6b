name: __NAME__

on:
  pull_request:
  merge_group:
  workflow_dispatch:
  # For a live gate, which notices a model that changes behind its name:
  # schedule:
  #   - cron: "17 5 * * *"

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: __NAME__-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    name: __CHECK__
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # what a branch has accepted is checked against the base's history
          lfs: true  # for a baseline or cases in Git LFS
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your application and seatrial
        # List seatrial by its repository and a commit, as the bare name may be a stranger's:
        #   seatrial @ git+https://HOST/OWNER/seatrial.git@COMMIT
        run: pip install -r requirements.txt
      - uses: ./.github/actions/seatrial
        if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
        with:
          suite: __SUITE__
          arguments: --replay --html seatrial-report.html
        # Forks and Dependabot get no secrets, so only a change that the model cannot see can pass.
        # Push any other to a branch once you have read it. If you set OPENAI_BASE_URL, add it here.
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: ./.github/actions/seatrial
        if: github.event_name != 'pull_request' && github.event_name != 'merge_group'
        with:
          suite: __SUITE__
          arguments: --max-cost 5 --html seatrial-report.html  # every call is live; in dollars
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      # The page holds your cases and the replies. In a public repository, anyone can download it.
      - uses: actions/upload-artifact@v7
        if: always()
        continue-on-error: true  # GitHub Enterprise Server lacks this version of the action
        with:
          name: seatrial-report
          path: seatrial-report.html
