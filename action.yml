name: toolpen check
description: Run toolpen's gate on a pack, and put its verdict in the job's summary.
branding:
  icon: shield
  color: green

inputs:
  directory:
    description: The folder of the pack.
    default: "."
  against:
    description: An earlier release to compare with, as an image, a folder or a git revision that has been fetched.
    default: ""
  requirements:
    description: A requirements file with what the pack's tests need beyond the pack's own dependencies.
    default: ""
  sarif:
    description: Where to write a SARIF report, if anywhere.
    default: ""

runs:
  using: composite
  steps:
    - name: Install toolpen
      shell: bash
      env:
        REQUIREMENTS: ${{ inputs.requirements }}
      # From the action's own checkout, so that the revision that a workflow pins is the one that runs.
      run: |
        python -m venv "$RUNNER_TEMP/toolpen"
        bin="$RUNNER_TEMP/toolpen/$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)"
        "$bin/python" -m pip install --quiet --no-compile "$GITHUB_ACTION_PATH" ${REQUIREMENTS:+--requirement "$REQUIREMENTS"}

    - name: Run the gate
      shell: bash
      env:
        DIRECTORY: ${{ inputs.directory }}
        AGAINST: ${{ inputs.against }}
        SARIF: ${{ inputs.sarif }}
      run: |
        bin="$RUNNER_TEMP/toolpen/$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)"
        summary="$RUNNER_TEMP/toolpen/summary.md"
        rm -f "$summary"
        status=0
        "$bin/toolpen" check "--report=markdown=$summary" ${SARIF:+"--report=sarif=$SARIF"} \
          ${AGAINST:+"--against=$AGAINST"} -- "$DIRECTORY" || status=$?
        if [ -f "$summary" ]; then cat "$summary" >> "$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
