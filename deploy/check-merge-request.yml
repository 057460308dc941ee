# A GitLab job: checks each merge request, and keeps one comment on it up to date.
# Include it in .gitlab-ci.yml, and copy pull_request.py to .ci/. The image needs `lineage`, git and Python 3.
# GITLAB_TOKEN is a project access token with the scope `api`; without one, the report is only in the job's log.
lineage:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    BASE: $CI_MERGE_REQUEST_DIFF_BASE_SHA
  script:
    - python3 .ci/pull_request.py
  # 3 is UNKNOWN, which then shows as a warning.
  allow_failure:
    exit_codes: [3]
