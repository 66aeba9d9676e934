- id: toolpen-lint
  name: toolpen lint
  description: Check the signatures, docstrings, imports and data flow of agent tools.
  entry: toolpen lint --force-exclude
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: toolpen-fix
  name: toolpen lint --fix
  description: Apply toolpen's safe fixes to agent tools, and report what is left.
  entry: toolpen lint --force-exclude --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
