name: seatrial gate
description: Gates a change, writes the job summary, and keeps one pull request comment up to date.

inputs:
  suite:
    description: The suite file.
    default: seatrial.yaml
  baseline:
    description: By default the one on the pull request's base branch, or else the committed one.
    default: ""
  arguments:
    description: More arguments for `seatrial gate`.
    default: ""
  token:
    description: For the comment. Leave it empty for no comment.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - shell: bash
      run: python "$GITHUB_ACTION_PATH/gate.py"
      env:
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_TOKEN: ${{ inputs.token }}
