name: detlint
description: Find ML code that gives different answers on different runs.
branding:
  icon: repeat
  color: blue

inputs:
  paths:
    description: The files and folders to lint, one a line.
    default: "."
  args:
    description: Further options, quoted as in a shell. Nothing in them is expanded.
    default: ""
  output-format:
    description: Any of detlint's formats. `github` gives annotations.
    default: github
  output-file:
    description: Write the report to this file instead of the log, as for SARIF.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # The job's own `python` stays first on the PATH, where --confirm looks for it.
        update-environment: false
    - name: Run detlint
      shell: bash
      # Inputs travel as variables, so that no value can become shell code.
      env:
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUTPUT_FORMAT: ${{ inputs.output-format }}
        INPUT_OUTPUT_FILE: ${{ inputs.output-file }}
      run: '"$ACTION_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py"'
