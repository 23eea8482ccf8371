name: Check model shapes
description: Proves ONNX models and Relax modules well-shaped, or annotates the sizes at which they are not.
inputs:
  models:
    description: >-
      Files or patterns, one to a line. `**` matches any depth of folders. Without any, those of the
      repository's relaxctl.json.
  assume:
    description: Conditions on the models' symbols, one to a line.
  strict:
    description: Whether warnings fail the check.
    default: "true"
  request:
    description: A JSON file with further options, such as `shapes` and `expect`.
  against:
    description: An interface, from `relaxctl check --save`, that the models must not break.
  sarif:
    description: Where to write a report for code scanning.
  wheel:
    description: The path or URL of a wheel from `make wheel`. Without one, relaxctl is compiled.
  url:
    description: A relaxd to ask. Without one, the check runs on the runner.
  token:
    description: The bearer token for `url`.
runs:
  using: composite
  steps:
    - name: Install relaxctl, unless the runner has it
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        command -v relaxctl && exit
        if [ -n "$WHEEL" ]; then
          python3 -m venv "$RUNNER_TEMP/relaxd"
          "$RUNNER_TEMP/relaxd/bin/pip" install --quiet --no-deps -- "$WHEEL"
          mkdir "$RUNNER_TEMP/relaxd/only"
          ln -s ../bin/relaxctl "$RUNNER_TEMP/relaxd/only"
          echo "$RUNNER_TEMP/relaxd/only" >> "$GITHUB_PATH"
          exit
        fi
        cd "$GITHUB_ACTION_PATH/../.."
        deploy/packages.sh build
        make -j"$(nproc)" CFLAGS=-O1 build/relaxctl
        echo "$PWD/build" >> "$GITHUB_PATH"
    - name: Check
      shell: bash
      # Inputs go through the environment, so that none of them is ever read as shell code.
      env:
        MODELS: ${{ inputs.models }}
        ASSUME: ${{ inputs.assume }}
        STRICT: ${{ inputs.strict }}
        REQUEST: ${{ inputs.request }}
        AGAINST: ${{ inputs.against }}
        SARIF: ${{ inputs.sarif }}
        RELAXCTL_URL: ${{ inputs.url }}
        RELAXCTL_TOKEN: ${{ inputs.token }}
      run: |
        shopt -s globstar
        IFS=$'\n'
        flags=(--format github)
        while read -r line; do [ -z "$line" ] || flags+=(--assume "$line"); done <<< "$ASSUME"
        [ "$STRICT" != true ] || flags+=(--strict)
        [ -z "$REQUEST" ] || flags+=(--request "$REQUEST")
        [ -z "$AGAINST" ] || flags+=(--against "$AGAINST")
        [ -z "$SARIF" ] || flags+=(--report "sarif=$SARIF")
        [ -n "$RELAXCTL_URL" ] || flags+=(--local)
        relaxctl check "${flags[@]}" -- $MODELS
