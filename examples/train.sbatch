#!/bin/bash
# IFRNet on two hosts with four GPUs each. Submit it from the top of the project:
#   sbatch examples/train.sbatch ~/vimeo_triplet runs/vimeo
# Five minutes before the time limit the run saves and ends. Submitting it again continues it, and so does a requeue.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
set -euo pipefail
data=$1
out=$2 # Every host must see both.

run=(--model ifrnet --data "$data" --out "$out")
[[ -f $out/checkpoint.safetensors ]] && run=(--resume "$out")

# Some versions of srun do not inherit --cpus-per-task. --gpus counts those of one host.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" bin/train "${run[@]}" --gpus 4
