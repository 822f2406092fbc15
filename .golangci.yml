version: "2"
run:
  build-tags: [moto, live, node, grpcnotrace]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - ginkgolinter
    - gosec
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        cloud-sdks-stay-in-providers:
          files: ["!**/pkg/provider/aws/**", "!**/pkg/provider/tencent/**", "!**/pkg/provider/gcp/**", "!**/test/sim/**", "!**/test/moto/**", "!$test"]
          deny:
            - pkg: github.com/aws
            - pkg: google.golang.org/api
              desc: only a provider may import a cloud's SDK
            - pkg: github.com/tencentcloud
        decisions-have-no-client:
          files: ["**/pkg/lifecycle/**", "**/pkg/placement/**", "**/pkg/poolplan/**", "**/pkg/firewall/**"]
          deny:
            - pkg: sigs.k8s.io/controller-runtime/pkg/client
            - pkg: k8s.io/client-go
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    rules:
      # A marker cannot be wrapped.
      - linters: [lll]
        source: '^\s*// ?\+kubebuilder:'
      - linters: [revive]
        text: dot-imports
        path: ^test/moto/|_test\.go
      # Where a table says whether a comparison holds, the linter's rewrite would drop the table's answer.
      - linters: [ginkgolinter]
        text: wrong comparison assertion
        source: '\)\.To\(Equal\('
      # A test's helper takes the value that the test is about, even if all tests choose the same.
      - linters: [unparam]
        path: _test\.go
      # Test code runs the programs and reads the files that it chose, and needs no secure randomness.
      - linters: [gosec]
        text: G101|G204|G304|G404|G70[0-9]
        path: ^(test|hack)/|_test\.go
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [externalip.dev/operator]
