# Save as .github/workflows/countersign.yml. It passes a pull request whose head has a receipt that your policy accepts.
#
# A pull request can edit this file. To make it a gate, give the default branch a ruleset that requires the check
# `verify` and a review from code owners, and name owners for /.github/ in .github/CODEOWNERS.
# countersign's docs/ci.md has the details.
name: countersign

on:
  # Not pull_request_target, which GitHub blocks by default in public repositories.
  pull_request:
    types: [opened, synchronize, reopened, edited]
    # A check belongs to its commit. A pull request into any other branch could earn one under that branch's policy.
    branches: [main]
  merge_group:

permissions:
  contents: read

env:
  # Where you get countersign from, and the commit of it that you trust. Set them as repository variables, or write
  # them here: GitHub gives no variables to a pull request from a fork.
  COUNTERSIGN_GIT_URL: ${{ vars.COUNTERSIGN_GIT_URL }}
  COUNTERSIGN_GIT_COMMIT: ${{ vars.COUNTERSIGN_GIT_COMMIT }}
  # How long to wait for a receipt that is published after the push: 0 to 60, or else 20.
  COUNTERSIGN_WAIT_MINUTES: ${{ vars.COUNTERSIGN_WAIT_MINUTES }}

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      # No cache: an earlier push to the pull request could have left a false verifier in it.
      - name: Install the verifier
        run: |
          if command -v countersign-verify; then exit 0; fi
          how="Set it under Settings > Secrets and variables > Actions > Variables, or under env: in this workflow, which forks need."
          : "${COUNTERSIGN_GIT_URL:?must be the git URL of countersign. $how}"
          : "${COUNTERSIGN_GIT_COMMIT:?must be the commit of countersign that you trust. $how}"
          cargo install --locked --git "$COUNTERSIGN_GIT_URL" --rev "$COUNTERSIGN_GIT_COMMIT" countersign-verify

      # The base. No file of the pull request is checked out or run.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
          fetch-depth: 0

      - name: Verify the pull request's head
        if: github.event_name != 'merge_group'
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          # Not github.sha, which is a merge commit: nobody ran the checks on that.
          HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
          BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        run: |
          minutes=${COUNTERSIGN_WAIT_MINUTES:-20}
          [[ $minutes =~ ^([1-5]?[0-9]|60)$ ]] || { echo "COUNTERSIGN_WAIT_MINUTES must be a number from 0 to 60." >&2; exit 2; }
          # The base as it is now, so that a key revoked since the pull request began is revoked here.
          fetch() {
            git fetch --quiet --no-tags --prune origin "+refs/heads/$BASE_BRANCH:refs/gate/base" \
              "+refs/pull/$NUMBER/head:refs/gate/head" '+refs/countersign/*:refs/countersign/*' \
              '+refs/heads/countersign-receipts*:refs/remotes/origin/countersign-receipts*'
          }
          verify() {
            countersign-verify --commit "$HEAD_COMMIT" --policy .countersign/policy.toml --policy-rev refs/gate/base "$@"
          }
          lacks_a_receipt() {
            if report=$(verify --json); then return 1; fi
            grep -Eq '^ *"code": "(no_receipt|check_missing)"' <<<"$report" && ! grep -q '^ *"code": "not_passed"' <<<"$report"
          }

          # Publishing a receipt starts no workflow, so this one waits for it.
          fetch
          for ((try = 0; try < minutes * 4; try++)); do
            lacks_a_receipt || break
            if ((try == 0)); then verify || echo "Waiting up to $minutes minutes for: countersign publish last --push"; fi
            sleep 15
            fetch
            # A newer push has a job of its own.
            [ "$(git rev-parse refs/gate/head)" = "$HEAD_COMMIT" ] || break
          done
          verify --markdown "$GITHUB_STEP_SUMMARY"

      - name: Verify the head of each pull request in the merge group
        if: github.event_name == 'merge_group'
        env:
          GROUP_REF: ${{ github.event.merge_group.head_ref }}
          BASE_REF: ${{ github.event.merge_group.base_ref }}
        run: |
          echo "Each pull request's own head is verified. The merged tree was not run." | tee -a "$GITHUB_STEP_SUMMARY"
          base=${BASE_REF#refs/heads/}
          git fetch --quiet --no-tags --prune origin "+refs/heads/$base:refs/gate/base" \
            "+refs/heads/gh-readonly-queue/$base/*:refs/gate/queue/*" '+refs/countersign/*:refs/countersign/*' \
            '+refs/heads/countersign-receipts*:refs/remotes/origin/countersign-receipts*'

          # An entry's branch is pr-NUMBER-PARENT, where PARENT is the tip of the entry ahead of it, or is in the base.
          entry=$GROUP_REF status=0 seen=" "
          while true; do
            if [[ ! $entry =~ /pr-([0-9]+)-([0-9a-f]{40,64})$ || $seen == *" $entry "* ]]; then
              echo "Cannot tell which pull requests $GROUP_REF holds. Add this one to the queue again." >&2
              exit 2
            fi
            number=${BASH_REMATCH[1]} parent=${BASH_REMATCH[2]} seen+="$entry "
            printf '\nPull request #%s\n\n' "$number" | tee -a "$GITHUB_STEP_SUMMARY"
            git fetch --quiet --no-tags origin "+refs/pull/$number/head:refs/gate/head"
            countersign-verify --commit refs/gate/head --policy .countersign/policy.toml --policy-rev refs/gate/base \
              --markdown "$GITHUB_STEP_SUMMARY" || status=$?
            if git merge-base --is-ancestor "$parent" refs/gate/base; then exit "$status"; fi
            entry=$(git for-each-ref --count=1 --format='%(refname)' --points-at "$parent" refs/gate/queue/)
          done
