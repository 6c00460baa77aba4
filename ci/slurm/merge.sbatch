#!/usr/bin/env bash
#SBATCH --job-name=assay-merge
# Joins whatever the shards recorded, however they ended, and writes the report.
set -euo pipefail
shopt -s nullglob

folder=$1
shards=$2
parts=$folder/shards/$3

histories=("$parts"/*/history.db)
if ((${#histories[@]} == 0)); then
  echo "No shard recorded anything: see $folder/logs." >&2
  exit 3
fi
"$ASSAY" merge "${histories[@]}" --out "$folder"
# A shard that could not start leaves no verdict of its own, and must not pass for a quiet one.
finished=$(cat /dev/null "$parts"/*/report.json | grep -c '"finished": true' || true)
rm -r "$parts"
"$ASSAY" report --out "$folder"
if ((finished < shards)); then
  echo "Only $finished of $shards shards finished: see $folder/logs." >&2
  exit 3
fi
