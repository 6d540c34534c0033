# Plans each pull request and applies each merge. Save it as .github/workflows/toolplane.yml; docs/git.md has the rest.
name: toolplane

on:
  # Not pull_request_target, which would give a fork's files a job with this repository's rights.
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: toolplane-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  TOOLPLANE_API: ${{ vars.TOOLPLANE_API }}
  TOOLPLANE_PACKAGE: ${{ vars.TOOLPLANE_PACKAGE }}
  NAMESPACE: team-a
  # The apply job's subject. A plan does not report that it undoes earlier merges.
  APPLIED_BY: service_account@github:repo:${{ github.repository }}:ref:refs/heads/main

jobs:
  plan:
    # GitHub gives a fork's job no token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - name: Install
        run: npm install --global --ignore-scripts "$TOOLPLANE_PACKAGE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Exit code 2 means that there are changes. The log gets all of a plan that is too long for a comment.
      - name: Plan
        run: |
          toolplane plan -f access/ -n "$NAMESPACE" --prune "$NAMESPACE" --applied-by "$APPLIED_BY" || [ $? = 2 ]
          toolplane plan -f access/ -n "$NAMESPACE" --prune "$NAMESPACE" --applied-by "$APPLIED_BY" -o markdown > "$RUNNER_TEMP/plan.md" || [ $? = 2 ]
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - name: Install
        run: npm install --global --ignore-scripts "$TOOLPLANE_PACKAGE"
      - uses: actions/checkout@v5
        with:
          # The newest commit, so that running an old job again restores no old grant.
          ref: main
          persist-credentials: false
      # The summary records whose changes this undoes, also those made since the review.
      - name: Apply
        run: |
          toolplane plan -f access/ -n "$NAMESPACE" --prune "$NAMESPACE" --applied-by "$APPLIED_BY" -o markdown >> "$GITHUB_STEP_SUMMARY" || [ $? = 2 ]
          toolplane apply -f access/ -n "$NAMESPACE" --prune "$NAMESPACE" -m "Commit $(git rev-parse HEAD)"
