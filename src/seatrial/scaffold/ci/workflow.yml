name: seatrial

on:
  pull_request:
  workflow_dispatch:
  # To notice a model that changes behind your back:
  # schedule:
  #   - cron: "17 5 * * *"

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: seatrial-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your application and seatrial
        run: pip install -r requirements.txt
      - uses: ./.github/actions/seatrial
        with:
          suite: __SUITE__
          arguments: --html seatrial-report.html
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      # The page holds your cases and the replies. In a public repository, anyone can download it.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: seatrial-report
          path: seatrial-report.html
