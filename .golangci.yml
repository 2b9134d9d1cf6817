version: "2"

run:
  tests: true

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - funlen
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [funlen, bodyclose]

  settings:
    funlen: {lines: 80, statements: -1}
    gocritic:
      disabled-checks: [ifElseChain]
    misspell:
      mode: restricted # comments only: strings hold wrong spellings on purpose
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allow-types-before: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: var-declaration
        - name: var-naming
          arguments: [[], [], [{skip-package-name-checks: true}]]

    # Imports point one way (docs/architecture.md). Each rule lists all that a layer may import of this module, so a new
    # arrow has to be drawn here. Tests may reach further. Names match as prefixes, and "$" ends an exact one.
    depguard:
      rules:
        basics:
          files: ["${base-path}/internal/{args,document,fsx,secret,text,policy,proc,ledger,worktree}/**", "${base-path}/tools/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/args
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/proc
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/worktree/
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "these know nothing of agents, tools or settings"}
        proxy:
          files: ["${base-path}/internal/proxy/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/text
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the proxy knows only hosts"}
        templates:
          files: ["${base-path}/templates/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/document
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/text
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "a template is plain data"}
        values:
          files: ["${base-path}/internal/tool/*.go", "${base-path}/internal/worker/{journal,tasklist,output}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/args
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
            - github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "these types are shared by every layer"}
        llm:
          files: ["${base-path}/internal/{llm,telemetry}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/llm
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/proc
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "models know no workers"}
        hooks:
          files: ["${base-path}/internal/worker/hooks/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/document
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/proc
            - github.com/mcpsubagents/mcp-subagents/internal/text
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "hooks need only processes"}
        workspace:
          files: ["${base-path}/internal/workspace/**", "${base-path}/internal/worker/spec/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/args
            - github.com/mcpsubagents/mcp-subagents/internal/db/dsn
            - github.com/mcpsubagents/mcp-subagents/internal/document
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/llm
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/proc
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow
            - github.com/mcpsubagents/mcp-subagents/internal/worker/hooks
            - github.com/mcpsubagents/mcp-subagents/internal/worker/spec
            - github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist
            - github.com/mcpsubagents/mcp-subagents/internal/workspace
            - github.com/mcpsubagents/mcp-subagents/templates
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "settings and templates know no store and no running worker"}
        loop:
          files: ["${base-path}/internal/worker/{loop,gate}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/llm
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
            - github.com/mcpsubagents/mcp-subagents/internal/worker/gate
            - github.com/mcpsubagents/mcp-subagents/internal/worker/hooks
            - github.com/mcpsubagents/mcp-subagents/internal/worker/journal
            - github.com/mcpsubagents/mcp-subagents/internal/worker/output
            - github.com/mcpsubagents/mcp-subagents/templates
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the loop and the gate know no store, team or settings"}
        tools:
          files: ["${base-path}/internal/tool/{files,mcpclient,memory,nofollow,picture,shell,skills,tasks,web}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/args
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/ledger
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/proc
            - github.com/mcpsubagents/mcp-subagents/internal/proxy
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
            - github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow
            - github.com/mcpsubagents/mcp-subagents/internal/tool/picture
            - github.com/mcpsubagents/mcp-subagents/internal/tool/shell/
            - github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist
            - github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog
            - github.com/mcpsubagents/mcp-subagents/templates
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "a worker's own tools know no store and no team"}
        db:
          files: ["${base-path}/internal/db/**", "${base-path}/store/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/db
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
            - github.com/mcpsubagents/mcp-subagents/internal/worker/journal
            - github.com/mcpsubagents/mcp-subagents/internal/worker/spec
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the store holds no rules"}
        lifecycle:
          files: ["${base-path}/internal/lifecycle/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/db$
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/worker/journal
            - github.com/mcpsubagents/mcp-subagents/internal/worker/spec
            - github.com/mcpsubagents/mcp-subagents/internal/workspace/config
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "a change of status touches only the store"}
        team:
          files: ["${base-path}/internal/team/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/batch
            - github.com/mcpsubagents/mcp-subagents/internal/db
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/ledger
            - github.com/mcpsubagents/mcp-subagents/internal/lifecycle
            - github.com/mcpsubagents/mcp-subagents/internal/llm$
            - github.com/mcpsubagents/mcp-subagents/internal/llm/cli$
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/team
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool/files$
            - github.com/mcpsubagents/mcp-subagents/internal/worker/hooks
            - github.com/mcpsubagents/mcp-subagents/internal/worker/journal
            - github.com/mcpsubagents/mcp-subagents/internal/worker/output
            - github.com/mcpsubagents/mcp-subagents/internal/worker/spec
            - github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist
            - github.com/mcpsubagents/mcp-subagents/internal/workspace
            - github.com/mcpsubagents/mcp-subagents/internal/worktree
            - github.com/mcpsubagents/mcp-subagents/store
            - github.com/mcpsubagents/mcp-subagents/templates
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the use cases run no worker"}
        runner:
          files: ["${base-path}/internal/runner/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/db$
            - github.com/mcpsubagents/mcp-subagents/internal/lifecycle
            - github.com/mcpsubagents/mcp-subagents/internal/llm
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/worker/gate
            - github.com/mcpsubagents/mcp-subagents/internal/worker/journal
            - github.com/mcpsubagents/mcp-subagents/internal/worker/loop
            - github.com/mcpsubagents/mcp-subagents/internal/worker/spec
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the runner meets the use cases only in the store"}
        team-tools:
          files: ["${base-path}/internal/tool/teamtools/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/args
            - github.com/mcpsubagents/mcp-subagents/internal/db$
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/team$
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
            - github.com/mcpsubagents/mcp-subagents/internal/worker/spec
            - github.com/mcpsubagents/mcp-subagents/internal/workspace$
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the team tools go through the use cases"}
        worker:
          files: ["${base-path}/internal/worker/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/db$
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/ledger
            - github.com/mcpsubagents/mcp-subagents/internal/lifecycle
            - github.com/mcpsubagents/mcp-subagents/internal/llm$
            - github.com/mcpsubagents/mcp-subagents/internal/llm/cli$
            - github.com/mcpsubagents/mcp-subagents/internal/policy
            - github.com/mcpsubagents/mcp-subagents/internal/proc
            - github.com/mcpsubagents/mcp-subagents/internal/secret
            - github.com/mcpsubagents/mcp-subagents/internal/team$
            - github.com/mcpsubagents/mcp-subagents/internal/telemetry
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool
            - github.com/mcpsubagents/mcp-subagents/internal/worker
            - github.com/mcpsubagents/mcp-subagents/internal/workspace
            - github.com/mcpsubagents/mcp-subagents/internal/worktree
            - github.com/mcpsubagents/mcp-subagents/templates
            - github.com/mcpsubagents/mcp-subagents/tools$
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "a worker is built without knowing who runs or serves it"}
        endpoint:
          files: ["${base-path}/internal/endpoint/*.go", "${base-path}/internal/endpoint/auth/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "the transports know no use case"}
        surfaces:
          files: ["${base-path}/internal/endpoint/leader/**", "${base-path}/internal/dashboard/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpsubagents/mcp-subagents/internal/batch
            - github.com/mcpsubagents/mcp-subagents/internal/db$
            - github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup
            - github.com/mcpsubagents/mcp-subagents/internal/endpoint$
            - github.com/mcpsubagents/mcp-subagents/internal/fsx
            - github.com/mcpsubagents/mcp-subagents/internal/team$
            - github.com/mcpsubagents/mcp-subagents/internal/text
            - github.com/mcpsubagents/mcp-subagents/internal/tool$
            - github.com/mcpsubagents/mcp-subagents/internal/tool/teamtools
            - github.com/mcpsubagents/mcp-subagents/internal/worker/journal
            - github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist
            - github.com/mcpsubagents/mcp-subagents/internal/workspace$
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/, desc: "a surface goes through the use cases"}
        wiring:
          files: ["${base-path}/internal/app/**", "!$test"]
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/server, desc: "the public server is built on the wiring"}
        mcp:
          files:
            - "$all"
            - "!${base-path}/{internal/endpoint,internal/tool/mcpclient,internal/llm/cli,integration}/**"
            - "!$test"
          deny:
            - {pkg: github.com/mark3labs/mcp-go, desc: "only the endpoint, the MCP client and the server for agent CLIs speak MCP"}
            - {pkg: github.com/modelcontextprotocol/go-sdk, desc: it is the tests' independent client}
        size:
          files: ["$all", "!${base-path}/{integration,internal/release}/**", "!$test"]
          deny:
            - {pkg: text/template, desc: "it calls methods by name, so the linker would keep every exported method of every library"}
            - {pkg: html/template, desc: "it is built on text/template"}
        black-box:
          files: ["${base-path}/integration/**"]
          list-mode: lax
          allow: # stand-ins for outside services
            - github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt/chatgpttest
            - github.com/mcpsubagents/mcp-subagents/internal/llm/cloud/cloudtest
          deny:
            - {pkg: github.com/mcpsubagents/mcp-subagents/internal/, desc: these tests see the binary from outside}
            - {pkg: github.com/mark3labs/mcp-go, desc: the client must be independent of the server}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
