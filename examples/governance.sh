#!/usr/bin/env bash
# The nightly governance report, as Markdown. It exits with 1 if a rule is violated, and with 2 if it could not be made.
# Usage: governance.sh > report.md, with LINEAGE_URL and LINEAGE_TOKEN set.
set -u
finding=0

section() {
    printf '\n## %s\n\n' "$1"
    lineage "${@:2}" --format markdown
    case $? in
        0 | 3) ;; # 3: it holds only uncertain findings
        1) finding=1 ;;
        *) exit 2 ;;
    esac
}

echo "# Governance, $(date -u +%F)"
section "Classes that must not meet" report violations
section "Where personal data is" report classified --class pii
section "Failed or stale" report stale
section "Unused, so worth dropping" report unused
section "What changed in the marts" diff 24h --pattern 'warehouse.mart.*'
exit $finding
