# Save as .countersign/gitlab-ci.yml, and add to .gitlab-ci.yml:  include: [{ local: .countersign/gitlab-ci.yml }]
# It passes a merge request whose head has a receipt that your policy accepts.
#
# A merge request can edit both files. To make this a gate, once they are on the default branch:
# - Settings > CI/CD > General pipelines > CI/CD configuration file:  .gitlab-ci.yml@GROUP/PROJECT:DEFAULT_BRANCH
# - Settings > CI/CD > Variables > Minimum role to use pipeline variables:  No one allowed
# - Settings > Merge requests > Merge checks:  Pipelines must succeed
# countersign's docs/ci.md has the details.

# Where a merge request has a pipeline of its own, GitLab looks at no other. This puts your jobs that have no rules in
# it too, so that they still count. If you have workflow rules, yours replace these, and must allow merge requests.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - when: always

countersign:
  # If you list your own stages, have this one among them.
  stage: test
  image: rust:1
  timeout: 75 minutes
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # Other jobs run the merge request's code. So this takes no artifact, variable or cache from them, and no checkout.
  needs: []
  cache: []
  inherit:
    default: [tags]
    variables: false
  variables:
    GIT_STRATEGY: none
  before_script:
    - cd "$(mktemp -d)"
    # CI/CD variables: where you get countersign from, and the commit of it that you trust.
    - |
      if ! command -v countersign-verify; then
        how="Set it under Settings > CI/CD > Variables, and not as a protected variable."
        : "${COUNTERSIGN_GIT_URL:?must be the git URL of countersign. $how}"
        : "${COUNTERSIGN_GIT_COMMIT:?must be the commit of countersign that you trust. $how}"
        cargo install --locked --git "$COUNTERSIGN_GIT_URL" --rev "$COUNTERSIGN_GIT_COMMIT" countersign-verify
      fi
  script:
    - |
      if [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        echo "This is the fork's pipeline, with the fork's policy. A member of the parent project must run it there." >&2
        exit 1
      fi
      # An optional CI/CD variable: how long to wait for a receipt that is published after the push.
      minutes=${COUNTERSIGN_WAIT_MINUTES:-20}
      [[ $minutes =~ ^([1-5]?[0-9]|60)$ ]] || { echo "COUNTERSIGN_WAIT_MINUTES must be a number from 0 to 60." >&2; exit 2; }
      # The first is set only for merged results and in a merge train, where the second is a merge commit.
      head=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
      [ "$head" = "$CI_COMMIT_SHA" ] || echo "The merge request's own head is verified. The merged tree was not run."

      # By the default branch, whatever the target: another could hold a weaker policy, and the request be turned later.
      fetch() {
        git fetch --quiet --no-tags --prune "$CI_REPOSITORY_URL" "+refs/heads/$CI_DEFAULT_BRANCH:refs/gate/base" \
          "+refs/merge-requests/$CI_MERGE_REQUEST_IID/head:refs/gate/head" '+refs/countersign/*:refs/countersign/*' \
          '+refs/heads/countersign-receipts*:refs/remotes/origin/countersign-receipts*'
      }
      verify() {
        countersign-verify --commit "$head" --policy .countersign/policy.toml --policy-rev refs/gate/base "$@"
      }
      lacks_a_receipt() {
        if report=$(verify --json); then return 1; fi
        grep -Eq '^ *"code": "(no_receipt|check_missing)"' <<<"$report" && ! grep -q '^ *"code": "not_passed"' <<<"$report"
      }

      # Publishing a receipt starts no pipeline, so this one waits for it.
      git init --quiet --bare .
      fetch
      for ((try = 0; try < minutes * 4; try++)); do
        lacks_a_receipt || break
        if ((try == 0)); then verify || echo "Waiting up to $minutes minutes for: countersign publish last --push"; fi
        sleep 15
        fetch
        # A newer push has a pipeline of its own.
        [ "$(git rev-parse refs/gate/head)" = "$head" ] || break
      done
      verify
