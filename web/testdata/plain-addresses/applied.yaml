members: [{email: admin@example.com, roles: [admin]}]
connections:
  - name: web
    url: http://127.0.0.1:18731/s/old7Path2Tok9en4X/mcp?api_key=old-query-key&project=docs
  - name: api
    kind: openapi
    url: http://127.0.0.1:18731/v1
    spec: http://127.0.0.1:18731/openapi.json?token=old-spec-token
    headers: {X-Region: us-east-1, Authorization: Bearer old-header-token}
    accept_tools: true
  - name: local
    command: [sh, -c, 'echo "cannot use $*" >&2; exit 1', server, "postgres://app:old-url-password@db/app", --password, old-flag-password]
    env: {AWS_REGION: us-east-1, API_KEY: old-variable-key}
