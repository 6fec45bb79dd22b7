"""PyTorch's tensors on the device in KINET_TEST_DEVICE: a real GPU under tests/gpu-check, and the CPU under CTest."""

import os
import unittest
from contextlib import nullcontext

import kinet
import numpy as np
import torch
from support import Case, scene

DEVICE = torch.device(os.environ.get("KINET_TEST_DEVICE", "cpu"))
FRAMES = [scene(shift, 96, 128) for shift in (0, 2, 4)]


def side_stream():
    return torch.cuda.stream(torch.cuda.Stream(DEVICE)) if DEVICE.type == "cuda" else nullcontext()


def stall():
    """Keeps the current stream busy for some 50 ms, so that whatever does not wait for it runs too early."""
    if DEVICE.type == "cuda":
        with torch.cuda.device(DEVICE):
            torch.cuda._sleep(100_000_000)


def gap(tensor, expected):
    return np.abs(tensor.cpu().numpy().astype(np.float32) - expected).mean()


class Torch(Case):
    def setUp(self):
        self.frames = [torch.from_numpy(frame).to(DEVICE) for frame in FRAMES]

    def test_a_frame_stays_on_the_device_and_is_the_cpus(self):
        first, last = (frame.permute(2, 0, 1).contiguous().float() / 255 for frame in self.frames[:2])
        made = kinet.Interpolator(device=DEVICE)(first, last)
        self.assertEqual((made.device, made.shape), (first.device, first.shape))
        self.assertLess(gap(255 * made.permute(1, 2, 0), kinet.Interpolator(device="cpu")(*FRAMES[:2])), 0.5)

    def test_the_default_flow_is_the_cpus(self):
        flow = kinet.FlowEstimator(device=DEVICE)(*self.frames[:2])
        self.assertLess(gap(flow, kinet.FlowEstimator(device="cpu")(*FRAMES[:2])), 0.05)

    def test_work_on_the_current_stream_is_waited_for(self):
        model = kinet.Interpolator(device=DEVICE)
        expected = model(*FRAMES[:2])
        with side_stream():
            first = torch.zeros_like(self.frames[0])
            stall()
            first.copy_(self.frames[0])
            self.assertLess(gap(model(first, self.frames[1]), expected), 0.05)

    def test_a_dropped_frame_is_not_overwritten_while_it_is_read(self):
        model = kinet.VideoInterpolator(input_fps=1, factor=4, device=DEVICE)
        expected = [frame for _, frame in model(FRAMES)]
        copies = []
        with side_stream():
            for _, frame in model(self.frames):
                stall()
                copies.append(frame.clone())
                del frame
            self.assertEqual(len(copies), len(expected))
            for copy, frame in zip(copies, expected, strict=True):
                self.assertLess(gap(copy, frame), 0.05)


if __name__ == "__main__":
    unittest.main()
