#!/usr/bin/env python3
"""Holds the kernels' machine code to the rules of docs/contributing/kernels.md.

It needs cuobjdump and nvdisasm on PATH.

tests/machine_code.py build/libkinet.a 80 89 90 120 --launches build/tests/kinet_tests_emulated launches.txt

With --launches, the emulated program has written that log, as `gpu-check --emulated` makes it do. Every kernel must be
in the log, and each of its launches must fit every architecture of the library.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# Every kernel that a model's inference launches in 16 bits, and those that move most of a training step's bytes.
STREAMING: tuple[str, ...] = (
    "map_kernel<false>",
    "join_kernel",
    "warp_and_concat_kernel",
    "warp_kernel",
    "resize_kernel",
    "max_pool_kernel",
)
STREAMING += ("epilogue_kernel", "layer_norm_kernel", "apply_moments_kernel", "blend_frames_kernel")
STREAMING += ("softmax_kernel", "softmax_backward_kernel")
TILED: tuple[str, ...] = ("conv_kernel", "weight_gradient_kernel", "deform_kernel", "attention_kernel")
IN_REGISTERS: tuple[str, ...] = ("stage_kernel", "stage_backward_kernel", "lookup_kernel")
OTHERS: tuple[str, ...] = (
    "depthwise_kernel",
    "depthwise_gradient_kernel",
    "epilogue_backward_kernel",
    "stage_moments_kernel",
)
OTHERS += ("channel_sums_kernel", "group_moments_kernel", "read_frames_kernel", "blend_frames_backward_kernel")
OTHERS += ("feature_census_backward_kernel", "warp_image_gradient_kernel", "warp_flow_gradient_kernel")
OTHERS += ("sums_kernel<PairSeries>", "sums_kernel<AxisSeries>", "sums_kernel<FeatureCensus>")
OTHERS += ("window_products_kernel", "window_gradient_kernel", "deformation_backward_kernel", "deform_parts_kernel")
OTHERS += ("rows_kernel<32, ConvexUpsample>", "rows_kernel<32, Collect>", "rows_kernel<32, PixelGrid>")

# The most instructions for each HMMA in a kernel's main loop, on sm_80 to sm_90. The first pattern that fits holds.
MOST_PER_HMMA = (
    (r"(conv|weight_gradient)_kernel<.*Of<[23],", 2.5),
    (r"conv_kernel<", 9.0),
    (r"weight_gradient_kernel<", 9.5),
    (r"deform_kernel<", 8.5),
    (r"attention_kernel<", 19.0),
)

SHARED_BYTES = 48 * 1024  # Static and dynamic together, unless a kernel has only dynamic ones.
OPTED_SHARED_BYTES = 99 * 1024  # Then every card from sm_80 on has these. Turing is offered only what it has room for.
REGISTERS = 64 * 1024  # Of a block.

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\d+\s+)?([A-Z0-9_.]+)([^;]*);")


@dataclass
class Kernel:
    name: str
    registers: int
    stack: int
    code: list[tuple[int, str, str]]  # The address, the opcode and the operands of each instruction.

    def has(self, opcode: str) -> bool:
        return any(re.match(opcode, each) for _, each, _ in self.code)

    def is_harmless(self, address: int, target: str) -> bool:
        """For sm_80, a CALL may only jump out of a loop, or lead to the shuffle that a diverged warp would take."""
        if not re.fullmatch(r"0x[0-9a-f]+", target.strip()):
            return False
        start = int(target, 16)
        return start == address + 32 or "WARPSYNC" in [opcode for at, opcode, _ in self.code if 0 <= at - start < 64]

    def loops(self) -> Iterator[tuple[int, int]]:
        """The first and the last address of each."""
        for address, opcode, operands in self.code:
            target = re.search(r"0x([0-9a-f]+)\s*$", operands) if opcode.startswith("BRA") else None
            if target and int(target[1], 16) <= address:
                yield int(target[1], 16), address

    def main_loop(self) -> tuple[int, int]:
        """The instructions of the longest loop that has the most HMMAs, and those. Without one, the whole kernel's."""

        def counts(first: int, last: int) -> tuple[int, int]:
            opcodes = [opcode for at, opcode, _ in self.code if first <= at <= last and opcode != "NOP"]
            return sum(opcode.startswith("HMMA") for opcode in opcodes), len(opcodes)

        # Code that the compiler has moved behind the kernel's end jumps back too, but makes no loop.
        ends = [at for at, opcode, _ in self.code if opcode == "EXIT"]
        products, length = max([counts(*loop) for loop in self.loops() if loop[1] < ends[-1]], default=(0, 0))
        return (length, products) if products else counts(0, self.code[-1][0])[::-1]

    def calls_in_a_loop(self) -> bool:
        calls = [
            at for at, opcode, target in self.code if opcode.startswith("CALL") and not self.is_harmless(at, target)
        ]
        return any(first <= call < last for first, last in self.loops() for call in calls)

    def faults(self, architecture: int) -> Iterator[str]:
        if self.stack > 0:
            yield f"a stack of {self.stack} bytes"
        if self.has(r"(LD|ST)(\.|$)"):
            yield "a generic load or store"
        if self.has(r"D(ADD|MUL|FMA|SETP)|.*\.F64"):
            yield "FP64"
        if self.calls_in_a_loop():
            yield "a call in a loop"
        if self.name.startswith(STREAMING) and self.registers > 64:
            yield f"{self.registers} registers"
        only_spreads = "Start)1>" in self.name  # That pass of a stage has no product.
        if self.name.startswith(STREAMING + IN_REGISTERS) and not only_spreads and not self.has(r"LDG.*\.128"):
            yield "no 128-bit load"
        wanted = ("HMMA", "LDSM", "LDGSTS") if self.name.startswith(TILED) else ()
        for opcode in ("HMMA",) if self.name.startswith(IN_REGISTERS) else wanted:
            if not only_spreads and not self.has(opcode):
                yield f"no {opcode}"
        most = next((limit for pattern, limit in MOST_PER_HMMA if re.match(pattern, self.name)), None)
        length, products = self.main_loop()
        never_offered = architecture in (80, 90) and re.search(r"Of<.*true>", self.name)  # Sums in fp16.
        if most and architecture <= 90 and not never_offered and length > most * products:
            yield f"{length} instructions for {products} HMMAs in its main loop"


def output_of(*words: str, given: str = "") -> str:
    return subprocess.run(words, input=given, check=True, capture_output=True, text=True).stdout


def short_name(name: str) -> str:
    short = re.sub(r"^void |kinet::(kernels::)?|\(anonymous namespace\)::", "", name)
    return short[: short.rindex("(")]


def names_of(symbols: list[str]) -> list[str]:
    return [short_name(name) for name in output_of("c++filt", given="\n".join(symbols)).splitlines()]


def kernels_in(library: str, architecture: str) -> list[Kernel]:
    listing = output_of("cuobjdump", "-arch", f"sm_{architecture}", "-res-usage", "-sass", library)
    usage = {found[0]: found[1:] for found in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", listing)}
    bodies = [part.split(maxsplit=1) for part in listing.split("Function : ")[1:]]
    names = names_of([symbol for symbol, _ in bodies])
    kernels = []
    for name, (symbol, body) in zip(names, bodies, strict=True):
        code = [(int(address, 16), opcode, rest) for address, opcode, rest in INSTRUCTION.findall(body)]
        kernels.append(Kernel(name, int(usage[symbol][0]), int(usage[symbol][1]), code))
    return kernels


def faults_for(library: str, architecture: str) -> list[str]:
    kernels = kernels_in(library, architecture)
    faults = []
    for name in STREAMING + TILED + IN_REGISTERS + OTHERS:
        found = [kernel for kernel in kernels if kernel.name.startswith(name)]
        faults += [f"{kernel.name} has {fault}" for kernel in found for fault in kernel.faults(int(architecture))]
        faults += [] if found else [f"{name} is missing"]
    return [f"sm_{architecture}: {fault}" for fault in faults]


def print_main_loops(library: str, architecture: str) -> None:
    for kernel in sorted(kernels_in(library, architecture), key=lambda each: each.name):
        length, products = kernel.main_loop()
        if products:
            figures = f"{length / products:5.2f} = {length:4} / {products:3}, {kernel.registers:3} registers"
            print(f"sm_{architecture} {figures}, {kernel.stack} bytes of stack: {kernel.name}")


def read_launches(program: str, log: str) -> dict[str, set[tuple[int, int]]]:
    """The threads of a block and the dynamic shared bytes with which each kernel was launched."""
    symbols = {int(at, 16): name for at, name in re.findall(r"^(\w+) [tTW] (\S+)$", output_of("nm", program), re.M)}
    rows = [[int(word) for word in line.split()] for line in Path(log).read_text().splitlines()]
    launches: dict[str, set[tuple[int, int]]] = {}
    for name, (_, threads, shared) in zip(names_of([symbols[row[0]] for row in rows]), rows, strict=True):
        launches.setdefault(name, set()).add((threads, shared))
    return launches


def launch_faults(library: str, architecture: str, launches: dict[str, set[tuple[int, int]]]) -> list[str]:
    listing = output_of("cuobjdump", "-arch", f"sm_{architecture}", "-res-usage", "-elf", library)
    usage = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:\d+ SHARED:(\d+)", listing)
    bounds = {}
    for section in listing.split("\n.nv.info.")[1:]:
        if found := re.search(r"EIATTR_MAX_THREADS\s+Format:\s+\w+\s+Value:\s+(\w+)", section):
            bounds[section.split()[0]] = int(found[1], 16)
    reserved = 1024 if int(architecture) >= 90 else 0  # There, cuobjdump counts the driver's own part too.
    faults = [] if usage else ["there is no kernel"]
    for name, (symbol, registers, counted) in zip(names_of([each[0] for each in usage]), usage, strict=True):
        static = max(int(counted) - reserved, 0)
        faults += [] if name in launches else [f"{name} was never launched"]
        for threads, dynamic in launches.get(name, ()):
            if static + dynamic > (SHARED_BYTES if static else OPTED_SHARED_BYTES):
                faults.append(f"{name} has {static} static and {dynamic} dynamic bytes of shared memory")
            if threads > bounds.get(symbol, 1024) or threads * int(registers) > REGISTERS:
                faults.append(f"{name} cannot run {threads} threads a block")
    return [f"sm_{architecture}: {fault}" for fault in faults]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library")
    parser.add_argument("architectures", nargs="+")
    parser.add_argument("--launches", nargs=2, metavar=("PROGRAM", "LOG"))
    parser.add_argument("--loops", action="store_true", help="print the instructions for each HMMA, and check nothing")
    given = parser.parse_args()
    if given.loops:
        for architecture in given.architectures:
            print_main_loops(given.library, architecture)
        return 0
    with ThreadPoolExecutor() as pool:
        faults = sum(pool.map(lambda each: faults_for(given.library, each), given.architectures), [])
        if given.launches:
            launches = read_launches(*given.launches)
            built = sorted(set(re.findall(r"sm_(\d+)\.cubin", output_of("cuobjdump", "-lelf", given.library))))
            faults += sum(pool.map(lambda each: launch_faults(given.library, each, launches), built), [])
    print("\n".join(faults) or "The machine code keeps to the rules.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
