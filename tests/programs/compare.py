"""Random programs of ops, views, writes, NoGrad, freezing, backward passes and optimiser steps, beside PyTorch's.

kinet must give every tensor and gradient within 1e-4 of the largest value in it, or refuse for a reason that holds.
"""

import argparse
import json
import re
import subprocess
from collections import Counter

import torch
from generator import WRITES, Program
from torch_ops import OPS, Machine

TOLERANCE = 1e-4


def distance(actual, expected):
    return float((actual.double() - expected).abs().max() / (1 + expected.abs().max()))


def is_well_conditioned(program):
    """Whether PyTorch's own float32 is ten times closer than kinet must be. A near tie or a NaN rules that out."""
    single = Machine(torch.float32)
    for step in program.steps:
        single.run(step)
    return all(distance(a, b) < TOLERANCE / 10 for a, b in zip(single.seen, program.machine.seen, strict=True))


def is_true(program, message, failed):
    steps, owner = program.steps, program.owner
    named = [int(number) for number in re.findall(r"step:(\d+)", message)]
    if steps[failed]["op"] != "backward":
        return False
    if "overwrote" in message and len(named) == 2:
        writer, saver = named
        held = {owner[place] for place in [saver, *steps[saver]["inputs"]]}
        if steps[writer]["op"] == "step":
            changed = any(steps[place]["op"] == "parameter" for place in held) and "optimizer" in message
        else:
            changed = steps[writer]["op"] in WRITES and owner[steps[writer]["inputs"][0]] in held
        return changed and saver < writer < failed
    releases = [i for i, step in enumerate(steps[:failed]) if step["op"] == "backward" and not step["numbers"][0]]
    if "has been run or cleared" in message and len(named) == 1:
        return any(release > named[0] for release in releases)
    if "nothing that needs a gradient leads" in message and releases:  # A released result was overwritten.
        return any(step["op"] in WRITES for step in steps[releases[0] : failed])
    return False


def fault_in(program, answer):
    if "error" in answer:
        return (
            None if is_true(program, answer["error"], answer["step"]) else f"step {answer['step']}: {answer['error']}"
        )
    reads = [step for step in program.steps if step["op"].startswith("read")]
    for step, seen, expected in zip(reads, answer["seen"], program.machine.seen, strict=True):
        if seen["shape"] != list(expected.shape) or None in seen["values"]:
            return f"{step} gives {seen}, not {expected}"
        error = distance(torch.tensor(seen["values"]), expected.flatten())
        if error > TOLERANCE:
            return f"{step} differs by {error:.1e}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreter", help="build/tests/interpreter, or interpreter_emulated")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    options = parser.parse_args()
    torch.set_num_threads(1)
    outcomes, used, seed = Counter(), set(), options.seed - 1
    command = [options.interpreter, options.device]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as kinet:
        while outcomes.total() < options.programs:
            program = Program(seed := seed + 1)
            if not is_well_conditioned(program):
                continue
            print(json.dumps(program.steps), file=kinet.stdin, flush=True)
            answer = json.loads(kinet.stdout.readline() or exit(f"The interpreter died on seed {seed}."))
            fault = fault_in(program, answer)
            outcomes["wrong" if fault else "refused" if "error" in answer else "agreed"] += 1
            used |= {step["op"] for step in program.steps}
            if fault:
                print(f"Seed {seed}: {fault}", flush=True)
            if fault and options.programs == 1:
                print(*({i: step | {"values": ...}} for i, step in enumerate(program.steps)), sep="\n")
    skipped = seed + 1 - options.seed - options.programs
    print(f"{dict(outcomes)}, and {skipped} left out as ill-conditioned. Unused ops: {sorted(OPS.keys() - used)}")
    raise SystemExit(outcomes["wrong"] > 0 or outcomes["agreed"] < options.programs // 2)


if __name__ == "__main__":
    main()
