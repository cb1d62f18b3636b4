# `require_serial` keeps pre-commit from analysing the project once for each batch of files.
- id: detlint
  name: detlint
  description: Find ML code that gives different answers on different runs.
  entry: detlint
  language: python
  types_or: [python, jupyter]
  require_serial: true

- id: detlint-fix
  name: detlint --fix
  description: Apply detlint's fixes, which change results by design, and report what is left.
  entry: detlint --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
