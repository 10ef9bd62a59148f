# Runs the tests, comments on a pull request with what it does to the routes, and stops one that is dangerous.
name: Pull request
on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {path: new, persist-credentials: false}
      - uses: actions/checkout@v5
        with: {path: old, persist-credentials: false, ref: "${{ github.event.pull_request.base.sha }}"}
      - uses: actions/setup-go@v6
        with: {go-version-file: new/go.mod, cache-dependency-path: new/go.sum}
      - name: Synthesize both sides
        run: make -C old assembly && make -C new assembly
      - name: Compare
        working-directory: new
        run: go tool mcproutes diff --markdown --fail-on dangerous ../old/cdk.out cdk.out > ../routes.md
      - name: Comment # a fork's token may not
        if: ${{ !cancelled() && !github.event.pull_request.head.repo.fork }}
        env: {GH_TOKEN: "${{ github.token }}", PR: "${{ github.event.pull_request.html_url }}"}
        run: test ! -s routes.md || gh pr comment "$PR" --body-file routes.md --edit-last --create-if-none
      - name: Test
        if: ${{ !cancelled() }}
        run: make -C new test
