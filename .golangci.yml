version: "2"
run:
  build-tags: [e2e, bench, dist, mutants]
linters:
  enable: [bodyclose, errorlint, misspell, nilerr, nolintlint, unconvert, usetesting]
  settings:
    staticcheck:
      dot-import-whitelist: [kindling/internal/testkit]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
