#!/usr/bin/env bash
# A one-machine Slurm with the partition "local", for trying and testing --slurm. It keeps everything in DIR.
# Needs Debian's slurm-wlm and munge. It uses the loopback address, and none of the system's own Slurm files.
#
#   scripts/local_slurm.sh start DIR && export SLURM_CONF=DIR/slurm.conf
#   scripts/local_slurm.sh stop DIR
set -euo pipefail
PATH=$PATH:/usr/sbin

fail() { echo "error: $*" >&2; exit 2; }

start() {
  for program in munged slurmctld slurmd sbatch; do
    command -v $program >/dev/null || fail "$program is missing; install it (apt install slurm-wlm munge)"
  done
  [ ! -e "$dir/slurmctld.pid" ] || fail "$dir holds a Slurm that was started before; stop it first"
  local host user ports
  host=$(hostname -s) user=$(id -un)
  read -ra ports < <(python3 -c '
import socket
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(server.getsockname()[1] for server in servers))')

  mkdir -p "$dir/state" "$dir/spool"
  rm -f "$dir/munge.key"
  (umask 377 && head -c 1024 /dev/urandom >"$dir/munge.key")
  # A short cred_expire and KillWait let a requeued job start again in seconds instead of minutes.
  cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmdPort=${ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$dir/munge.sock,cred_expire=10
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
KillWait=10
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=64000
PartitionName=local Nodes=ALL Default=YES State=UP
CONF
  munged --force --socket="$dir/munge.sock" --key-file="$dir/munge.key" --pid-file="$dir/munged.pid" \
    --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
  slurmctld -c
  slurmd
  for _ in $(seq 60); do
    [ "$(sinfo --noheader --format=%t)" != idle ] || { echo "export SLURM_CONF=$SLURM_CONF"; return; }
    sleep 0.5
  done
  stop
  fail "Slurm did not start; see $dir/slurmctld.log and $dir/slurmd.log"
}

stop() {
  if [ -e "$dir/slurmctld.pid" ] && scancel --partition=local; then
    for _ in $(seq 40); do [ -n "$(squeue --noheader)" ] || break; sleep 0.5; done
  fi
  local pid
  for daemon in slurmd slurmctld munged; do
    pid=$(cat "$dir/$daemon.pid" 2>/dev/null) || continue
    # After a reboot the number may be another program's.
    if [ "$(cat "/proc/$pid/comm" 2>/dev/null)" = $daemon ]; then
      kill "$pid"
      for _ in $(seq 100); do [ -e "$dir/$daemon.pid" ] || break; sleep 0.1; done
    fi
    rm -f "$dir/$daemon.pid"
  done
}

[[ $# -eq 2 && $1 =~ ^(start|stop)$ ]] || fail "usage: scripts/local_slurm.sh start|stop DIR"
dir=$(realpath -m "$2")
[[ $dir =~ ^[[:alnum:]/._-]{1,90}$ ]] || fail "Slurm needs a short DIR of letters, digits and / . _ -"
export SLURM_CONF=$dir/slurm.conf
"$1"
