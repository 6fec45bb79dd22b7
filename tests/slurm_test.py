"""examples/train.sbatch under a real Slurm with two nodes, in a network namespace of its own. Run it after `make`.

It needs root, and the packages of `cmake/scripts/install-packages slurm`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STEPS = 60
FLAGS = f"--model ifrnet-s --recipe vimeo --crop 32x32 --batch-size 2 --steps {STEPS} --val none".split()
FLAGS += ["--preview-every", "0", "--log-every", "1", "--device", "cpu"]
ISOLATE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]

CONFIG = """ClusterName=loop
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={place}/munge/socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={place}/state
SlurmdSpoolDir={place}/spool/%n
SlurmctldPidFile={place}/slurmctld.pid
SlurmdPidFile={place}/slurmd-%n.pid
SlurmctldLogFile={place}/slurmctld.log
SlurmdLogFile={place}/%n.log
TmpFS={place}/spool/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/filetxt
JobCompLoc={place}/jobs.txt
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=requeue_delay=5,sched_interval=2
MailProg=/bin/true
ReturnToService=2
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=17001 CPUs=2
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=17002 CPUs=2
PartitionName=all Nodes=n1,n2 Default=YES State=UP
"""


def call(*words):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


class Slurm(unittest.TestCase):
    def setUp(self):
        self.place = place = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        # Slurm resolves no address, not even 127.0.0.1, unless another interface has one.
        for words in ("link set lo up", "link add d0 type veth peer name d1", "addr add 10.77.0.1/24 dev d0"):
            call("ip", *words.split())
        for name in ("d0", "d1"):
            call("ip", "link", "set", name, "up")
        place.chmod(0o755)
        for name in ("munge", "state", "spool/n1", "spool/n2"):
            (place / name).mkdir(parents=True)
        (place / "slurm.conf").write_text(CONFIG.format(place=place, host=socket.gethostname().split(".")[0]))
        os.environ["SLURM_CONF"] = str(place / "slurm.conf")
        call("mungekey", "-c", "-k", place / "munge/key")
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "log-file": "log", "seed-file": "seed"}
        call("munged", "--force", *(f"--{flag}={place}/munge/{name}" for flag, name in files.items()))
        call("slurmctld", "-c")
        for node in ("n1", "n2"):
            call("slurmd", "-N", node)

    def wait_until(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            self.assertLess(time.monotonic(), deadline, [path.read_text()[-2000:] for path in self.place.glob("*.log")])
            time.sleep(0.02)

    def test_the_script_requeues_itself_and_reaches_the_bits_of_an_unbroken_run(self):
        place = self.place
        script = (ROOT / "examples/train.sbatch").read_text().replace("#SBATCH --gpus-per-node=4\n", "")
        (place / "train.sbatch").write_text(script)
        options = ["--parsable", "--cpus-per-task=1", f"--output={place}/job.log"]
        job = call("sbatch", *options, place / "train.sbatch", "synthetic", place / "run", *FLAGS).strip()
        log, ended = place / "run/metrics.jsonl", place / "jobs.txt"
        self.wait_until(lambda: log.exists() and log.stat().st_size > 0)
        call("scancel", "--batch", "--signal=USR1", job)  # As the time limit would.
        self.wait_until(lambda: "JobState=COMPLETED" in ended.read_text())

        self.assertRegex((place / "job.log").read_text(), "(?s)2 processes.*Stopped and saved.*Resuming.*Finished")
        self.assertEqual([json.loads(line)["step"] for line in log.read_text().splitlines()], [*range(1, STEPS + 1)])
        unbroken = ["--data", "synthetic", "--replicas", 2, "--threads", 2, "--quiet", "--out", place / "whole"]
        call("bin/train", *FLAGS, *unbroken)
        self.assertEqual(*((place / run / "weights.safetensors").read_bytes() for run in ("run", "whole")))


if __name__ == "__main__":
    if os.getpid() == 1:
        # The daemons are this process's orphans, which it must reap, and they end with it.
        if (child := os.fork()) == 0:
            unittest.main()
        while (ended := os.wait())[0] != child:
            pass
        sys.exit(os.waitstatus_to_exitcode(ended[1]))
    if not shutil.which("slurmd") or subprocess.run([*ISOLATE, "true"], capture_output=True).returncode != 0:
        print("Skipped: it needs Slurm, and the right to make namespaces.")
        sys.exit(0)
    sys.exit(subprocess.run([*ISOLATE, sys.executable, *sys.argv]).returncode)
