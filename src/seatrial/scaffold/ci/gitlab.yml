__NAME__:
  image: python:3.12
__PLACE__
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    SEATRIAL_SUITE: __SUITE__
    GIT_DEPTH: "0"  # what a branch has accepted is checked against the base's history
    # A protected variable, such as a model's key, does not reach most merge requests.
  before_script:
    # List seatrial by its repository and a commit, as the bare name may be a stranger's:
    #   seatrial @ git+https://HOST/OWNER/seatrial.git@COMMIT
    - pip install -r requirements.txt  # your application and seatrial
    - |
      if git grep -q filter=lfs -- '*.gitattributes' && ! git lfs version; then
        apt-get update -qq && apt-get install -y -qq git-lfs
      fi
  script:
    # The baseline is that of the commit which this checkout builds on, in the project that it is
    # to be merged into. So a branch can neither pass by accepting itself, nor fail for being behind.
    - |
      remote=origin
      if [ "$CI_MERGE_REQUEST_PROJECT_URL" ] && [ "$CI_MERGE_REQUEST_PROJECT_URL" != "$CI_PROJECT_URL" ]; then
        remote=$CI_MERGE_REQUEST_PROJECT_URL
      fi
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
        git fetch --unshallow origin || echo "Without the history, nothing can be waived."
      fi
      if ! git cat-file -e "$base^{commit}" 2>/dev/null; then
        git fetch "$remote" "${base:-${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}}" || exit 3
      fi
      base=${base:-$(git merge-base HEAD FETCH_HEAD || git rev-parse FETCH_HEAD)}
      if git grep -q filter=lfs "$base" -- '*.gitattributes'; then
        for from in origin "$remote"; do
          git lfs fetch "$from" "$base" &&
            git lfs fetch --include='*baseline*' "$from" $(git rev-list "$base" -- '*baseline*') &&
            break
        done || echo "Git LFS could not fetch the base's files."
      fi
    # A merge request sends only what the baseline has not recorded. A schedule asks afresh.
    - if [ "$CI_PIPELINE_SOURCE" = schedule ]; then calls="--max-cost 5"; else calls=--replay; fi
    - seatrial gate "$SEATRIAL_SUITE" --baseline "git:$base" $calls --junit seatrial.xml --markdown seatrial.md --html seatrial.html
  artifacts:
    when: always
    expose_as: seatrial verdict
    paths: [seatrial.html, seatrial.md]
    reports:
      junit: seatrial.xml
