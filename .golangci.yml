version: "2"
linters:
  enable:
    - bodyclose
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nilerr
    - noctx
    - revive
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    gocognit:
      min-complexity: 30
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      dot-import-whitelist:
        - github.com/behalf-gateway/behalf/models/dbtest
        - github.com/behalf-gateway/behalf/web/webtest
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
