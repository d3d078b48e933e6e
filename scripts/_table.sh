# shellcheck shell=bash
# Sourced by the table scripts: `table NAME FLAGS...` runs the rows on its standard input.
table() {
  local root python=${CLOZE_READER_PYTHON:-}
  root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
  if [ -z "$python" ]; then
    "$root/scripts/setup.sh" </dev/null
    python=$root/.venv/bin/python
  fi
  PYTHONPATH=$root exec "$python" -P -X utf8 -m cloze_reader.tables "$@"
}
