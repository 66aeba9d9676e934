# The gate in GitLab CI. Set TOOLPEN_SOURCE to where toolpen comes from: a git+https address with a revision, or a wheel.
toolpen:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
  before_script:
    - python -m pip install --quiet "$TOOLPEN_SOURCE"
  script:
    - toolpen check --report junit=toolpen.xml ${CI_MERGE_REQUEST_DIFF_BASE_SHA:+--against "git:$CI_MERGE_REQUEST_DIFF_BASE_SHA"}
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  artifacts:
    when: always
    reports:
      junit: toolpen.xml
