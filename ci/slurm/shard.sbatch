#!/usr/bin/env bash
#SBATCH --job-name=assay-fuzz
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --signal=B:TERM@120
# One shard. Two minutes before its time limit it is told to stop, and so ends with a full report.
set -euo pipefail

folder=$1
shards=$2
shift 2
out=$folder/shards/$SLURM_ARRAY_JOB_ID/$SLURM_ARRAY_TASK_ID

# Its own copy of the history, as locks on network file systems cannot be relied on.
if [[ -e $folder/history.db ]]; then "$ASSAY" merge "$folder/history.db" --out "$out"; fi
exec "$ASSAY" fuzz --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$out" "$@"
