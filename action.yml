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
    # The builds of setup-python are made for GitHub's own images, so a runner's Python comes first.
    - id: own
      name: Look for Python
      shell: bash
      run: |
        probe='import ensurepip, sys; assert sys.version_info >= (3, 10); print(sys.executable)'
        echo "python-path=$(python3 -I -c "$probe" 2>/dev/null || true)" >> "$GITHUB_OUTPUT"
    - id: python
      if: steps.own.outputs.python-path == ''
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # The job's own `python` stays first on the PATH, where --confirm looks for it.
        update-environment: false
    - name: Run detlint
      shell: bash
      # Inputs travel as variables, so that no value can become shell code.
      env:
        ACTION_PYTHON: ${{ steps.own.outputs.python-path || steps.python.outputs.python-path }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUTPUT_FORMAT: ${{ inputs.output-format }}
        INPUT_OUTPUT_FILE: ${{ inputs.output-file }}
      run: |
        # In a tool cache other than GitHub's, such a build does not find its own libpython.
        if ! "$ACTION_PYTHON" -I -c '' 2>/dev/null; then
          export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${ACTION_PYTHON%/bin/*}/lib"
        fi
        "$ACTION_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py"
