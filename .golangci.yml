version: "2"
run:
  build-tags: [e2e, bench, dist, mutants, vm, vmall, byhand, acceptance]
linters:
  enable: [bodyclose, depguard, errorlint, lll, misspell, nilerr, nolintlint, unconvert, usetesting]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    staticcheck:
      dot-import-whitelist: [kindling/internal/testkit]
    # Imports point one way; docs/design.md has the layers. A strict rule lists all that a package may import.
    # An entry matches by prefix, unless it ends in $. Tests may import anything.
    depguard:
      rules:
        api:
          files: ["${base-path}/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        client:
          files: ["${base-path}/client/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, kindling/api, kindling/internal/naming, kindling/internal/retry]
        leaves:
          files:
            - "${base-path}/internal/{audit,charset,naming,refusal,retry,telemetry,token,agent}/*.go"
            - "${base-path}/internal/store/*.go"
            - "!$test"
          list-mode: strict
          allow: [$gostd, kindling/internal/audit, kindling/internal/charset, kindling/internal/refusal]
        state-machines:
          files: ["${base-path}/internal/{machine,fleet}/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - golang.org/x/crypto/ssh
            - kindling/internal/charset
            - kindling/internal/machine
            - kindling/internal/naming
            - kindling/internal/refusal
        state-machines-do-no-io:
          files: ["${base-path}/internal/{machine,fleet}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: context, desc: a state machine does no I/O}
            - {pkg: log, desc: a state machine does no I/O}
            - {pkg: net/http, desc: a state machine does no I/O}
            - {pkg: os, desc: a state machine does no I/O}
        formats-and-proofs:
          files: ["${base-path}/internal/{identity,provisioner,validate}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/, desc: this layer is below the service}
          allow:
            - kindling/internal/agent
            - kindling/internal/charset
            - kindling/internal/machine
            - kindling/internal/naming
            - kindling/internal/provisioner
            - kindling/internal/refusal
            - kindling/internal/token
        stores:
          files: ["${base-path}/internal/store/{aws,bolt,mem}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/, desc: a store is below the service}
          allow:
            - kindling/internal/audit
            - kindling/internal/fleet
            - kindling/internal/machine
            - kindling/internal/refusal
            - kindling/internal/store$
            - kindling/internal/token
        operations:
          files: ["${base-path}/internal/{service,doctor}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/api, desc: package server converts the wire types}
            - {pkg: kindling/internal/server, desc: the handlers call the service and not the other way round}
            - {pkg: kindling/internal/store/, desc: the host passes the stores in}
            - {pkg: kindling/internal/validate, desc: "the host passes the validator in, so that register links none"}
        server:
          files: ["${base-path}/internal/server/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/internal/store/, desc: the host passes the stores in}
            - {pkg: kindling/internal/validate, desc: "the host passes the validator in, so that register links none"}
        bus-events:
          files: ["${base-path}/internal/busevent/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, kindling/api, kindling/internal/fleet, kindling/internal/machine, kindling/internal/store$]
        below-the-hosts:
          files: ["${base-path}/internal/{service,doctor,server}/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/internal/host, desc: a host wires the service and not the other way round}
        service-side:
          files: ["${base-path}/internal/{service,doctor,server,host/*}/*.go", "${base-path}/functions/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/client, desc: the service does not call itself}
            - {pkg: kindling/internal/bootclient, desc: the service does not call itself}
            - {pkg: kindling/internal/connect, desc: the service does not call itself}
            - {pkg: kindling/internal/cli, desc: nothing but main imports the CLI}
            - {pkg: kindling/internal/doctor/roletrust, desc: the service has no right to read IAM}
        cli:
          files: ["${base-path}/internal/{cli,bootclient,connect}/*.go", "${base-path}/infra/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: kindling/internal/service, desc: a tool reaches a service only through package client}
            - {pkg: kindling/internal/server, desc: a tool reaches a service only through package client}
        aws-sdk:
          files:
            - $all
            - "!$test"
            - "!${base-path}/client/awsauth/*.go"
            - "!${base-path}/internal/{doctor/roletrust,host/eventbridge,host/lambda,store/aws}/*.go"
            - "!${base-path}/test/**"
          list-mode: lax
          deny:
            - {pkg: github.com/aws/aws-sdk-go-v2, desc: only the AWS packages import the SDK}
            - {pkg: github.com/aws/smithy-go, desc: only the AWS packages import the SDK}
        test-tools:
          files: [$all, "!$test", "!${base-path}/test/**", "!${base-path}/internal/{testkit,store/storetest}/**"]
          list-mode: lax
          deny:
            - {pkg: testing, desc: the product links no test tool}
            - {pkg: kindling/internal/testkit, desc: the product links no test tool}
            - {pkg: kindling/internal/store/mem, desc: the product links no test tool}
            - {pkg: kindling/internal/store/storetest, desc: the product links no test tool}
            - {pkg: kindling/test/, desc: the product links no test tool}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
