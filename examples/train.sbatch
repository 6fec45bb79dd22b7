#!/bin/bash
# IFRNet on two hosts with four GPUs each. Submit it from the top of the project, with any further flags for train:
#   sbatch examples/train.sbatch ~/vimeo_triplet runs/vimeo
# Five minutes before the time limit the run saves, and the job requeues itself until the run has finished.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Every host must see the data and the run's folder. The same command line starts the run and continues it.
run=(bin/train --model ifrnet --data "$1" --out "$2" ${SLURM_GPUS_ON_NODE:+--gpus "$SLURM_GPUS_ON_NODE"} "${@:3}")

late=false
trap 'late=true; scancel --signal=USR1 "$SLURM_JOB_ID"' USR1
# Some versions of srun do not inherit --cpus-per-task.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" "${run[@]}" &
status=0
wait $! || status=$?
if $late && ((status > 128)); then # The signal has ended the wait, and not yet the run.
  status=0
  wait $! || status=$?
fi
# train exits with 75 once it has stopped and saved. A job that was cancelled is not late, and stays cancelled.
if $late && ((status == 75)); then exec scontrol requeue "$SLURM_JOB_ID"; fi
exit $status
