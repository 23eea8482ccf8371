# A job to extend. RELAXD_IMAGE names an image that was built from deploy/Dockerfile.
# With the variable RELAXCTL_URL, and perhaps RELAXCTL_TOKEN, a daemon does the check.
.check-shapes:
  image:
    name: $RELAXD_IMAGE
    entrypoint: [""]
  variables:
    MODELS: "**/*.onnx" # files or patterns, one to a line
    ASSUME: "" # conditions, one to a line
    STRICT: "true"
    REQUEST: "" # a JSON file with further options
    AGAINST: "" # an interface from `relaxctl check --save`
  script:
    - |
      shopt -s globstar
      IFS=$'\n'
      flags=(--color always --report junit=shapes.xml)
      while read -r line; do [ -z "$line" ] || flags+=(--assume "$line"); done <<< "$ASSUME"
      [ "$STRICT" != true ] || flags+=(--strict)
      [ -z "$REQUEST" ] || flags+=(--request "$REQUEST")
      [ -z "$AGAINST" ] || flags+=(--against "$AGAINST")
      [ -n "${RELAXCTL_URL:-}" ] || flags+=(--local)
      relaxctl check "${flags[@]}" -- $MODELS
  artifacts:
    when: always
    reports:
      junit: shapes.xml
