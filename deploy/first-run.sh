#!/bin/bash
# Starts the daemon, shows its answer to an example request, and leaves it serving.
# Usage: deploy/first-run.sh build/relaxd [FLAG]...
set -eu
request=$(dirname "$0")/first-request.json

show_example() {
    read -r line || return 0
    echo "$line"
    url=${line#listening on }
    printf '\n$ curl %s/v1/run --data-binary @%s\n' "$url" "$request"
    curl --silent --show-error --noproxy '*' "$url/v1/run" --data-binary "@$request" || true
    printf '\n\nrelaxd is serving at %s. Press Ctrl-C to stop it.\n' "$url"
}

# The daemon takes this shell's place, so that signals and the exit status are its own.
exec "$@" > >(show_example)
