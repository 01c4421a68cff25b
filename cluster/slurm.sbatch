#!/usr/bin/env bash
# Runs one distrcpi command on a Ray cluster that lives as long as the job. With distrcpi's environment active:
#
#   sbatch --nodes=4 --cpus-per-task=32 --time=8:00:00 cluster/slurm.sbatch sweep grid.toml --out runs/grid
#
# Submit the same line again to resume. The job ends only its own processes, so nodes may be shared.
#
#SBATCH --job-name=distrcpi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=2G
#SBATCH --time=1:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail

fail() {
    echo "Error: $1" >&2
    exit 2
}

clean_up() {
    trap '' TERM
    if [[ $workers ]]; then
        # Not a signal to srun, which would kill the nodes before they had removed their files.
        scancel --signal=TERM "$SLURM_JOB_ID" || kill "$workers" || true
        wait "$workers" || true
    fi
    kill "$head" 2>/dev/null || true
    wait
}

(($#)) || fail "give a distrcpi command, such as: sweep grid.toml --out runs/grid"

# The token is in the job's environment only: in no file, and on no command line.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
node=(python -m distrcpi.executors.ray_node)

# The head takes a free port and prints its address. Every Ray node makes its own private temporary folder.
host=127.0.0.1
((SLURM_JOB_NUM_NODES == 1)) || host=${HEAD_HOST:-$(hostname)}
exec 3< <(exec "${node[@]}" --head "$host" --cpus 0)
head=$! workers=
trap clean_up EXIT
read -r address <&3 || fail "the Ray head did not start."
if ((SLURM_JOB_NUM_NODES > 1)) && [[ $address == 127.* ]]; then
    fail "$host is a loopback address, which other nodes cannot reach. Set HEAD_HOST."
fi

# The job goes on if a node is lost.
srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    --export=ALL --no-kill --kill-on-bad-exit=0 --wait=0 \
    "${node[@]}" --join "$address" --cpus "$SLURM_CPUS_PER_TASK" >/dev/null &
workers=$!

python -m distrcpi "$@" --ray "$address" &
driver=$!

# Slurm signals this script ahead of the time limit. The driver then saves its work and exits with 143.
trap 'kill "$driver" 2>/dev/null || true; stopping=1' TERM
status=0
wait "$driver" || status=$?
if [[ ${stopping:-} ]]; then # the signal, not the driver's end, interrupted that wait
    trap '' TERM
    status=0
    wait "$driver" || status=$?
fi
((status != 143)) || echo "Stopped early. Submit the same command again to resume." >&2
exit "$status"
