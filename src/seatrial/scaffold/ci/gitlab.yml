seatrial:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    SEATRIAL_SUITE: __SUITE__
  before_script:
    - pip install -r requirements.txt  # your application and seatrial
  script:
    # The target branch's baseline, so that a branch cannot pass by accepting itself.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}
    - git fetch --depth=1 origin "+$base:refs/remotes/origin/$base"
    - seatrial gate "$SEATRIAL_SUITE" --baseline "git:origin/$base" --junit seatrial.xml --markdown seatrial.md --html seatrial.html
  artifacts:
    when: always
    expose_as: seatrial verdict
    paths: [seatrial.html, seatrial.md]
    reports:
      junit: seatrial.xml
