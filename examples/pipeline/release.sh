#!/usr/bin/env bash
# Takes a registry from its sources to the URL that sidecars poll. README.md lists the variables.
#   release.sh check      test, diff and replay; the report on stdout is Markdown
#   release.sh publish    the same, then sign and upload
set -euo pipefail

case "${1:-}" in
  check) ;;
  publish) : "${SIGNING_KEY:?must hold the private key}" ;;
  *) echo "usage: $0 check|publish" >&2; exit 2 ;;
esac
: "${SNAPSHOT_URL:?must be where sidecars fetch the snapshot}"
registry=${REGISTRY:-registry}
keys=${TRUSTED_KEYS:-keys}

umask 077
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Secrets go through files, where the process list does not show them.
printf '%s' "${SNAPSHOT_TOKEN:+Authorization: Bearer $SNAPSHOT_TOKEN}" > "$work/headers"
request() {
  curl --silent --show-error --proto =https --max-time 300 --header "@$work/headers" \
    --write-out '%{http_code}' "$@" "$SNAPSHOT_URL"
}
quoted() { sed 's/^/    /'; }

printf '## Tests\n\n'
admitd test "$registry" --require-coverage | quoted

printf '\n## Changes\n\n'
status=$(request --location --output "$work/live.json")
case $status in
  200) admitd diff "$work/live.json" "$registry" --trust "$keys" --markdown --require-new-versions ;;
  404) echo "Nothing is published yet." ;;
  *) echo "The published snapshot cannot be fetched: HTTP $status" >&2; exit 1 ;;
esac

printf '\n## Recorded calls\n\n'
if [ -n "${ADMITD_STATE:-}${ADMITD_DATABASE:-}" ]; then
  admitd replay "$registry" | quoted
else
  echo "Not replayed: neither ADMITD_STATE nor ADMITD_DATABASE is set."
fi
[ "$1" = publish ] || exit 0

printf '\n## Release\n\n'
printf '%s\n' "$SIGNING_KEY" > "$work/release.key"
admitd build "$registry" --key "$work/release.key" --expires "${EXPIRES:-30d}" \
  --revision "${REVISION:-}" -o "$work/snapshot.json.gz" | quoted
# What is signed must pass the tests too, and verify with the keys that the sidecars trust.
admitd test "$work/snapshot.json.gz" --tests "$registry" --trust "$keys" > /dev/null

status=$(request --upload-file "$work/snapshot.json.gz" --output /dev/null)
case $status in
  2??) printf '\nPublished.\n' ;;
  *) echo "The upload failed: HTTP $status" >&2; exit 1 ;;
esac
