"""Train the network that finds bodies, and write it into the package.

Install the ``train`` extra, and run ``python -m benchmarks.training.train``. It takes about 40
minutes of one core, and 6 GB of memory.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate
from tqdm import tqdm, trange

from benchmarks.training.scenes import SHAPE, make_example
from skseqbio.video.network import WEIGHTS, network_input

N_EXAMPLES, N_STEPS, BATCH_SIZE = 100_000, 45_000, 16
WIDTHS = (8, 16, 32, 48, 64)  # Wider is slower on every frame of every video.


def convolution(n_in, n_out, stride=1):
    return nn.Sequential(
        nn.Conv2d(n_in, n_out, 3, stride, 1, bias=False), nn.BatchNorm2d(n_out), nn.ReLU(True)
    )


class UNet(nn.Module):
    """Ronneberger, Fischer and Brox's layout, with sums where they concatenate."""

    def __init__(self):
        super().__init__()
        levels = list(pairwise(WIDTHS))
        self.first = convolution(9, WIDTHS[0])
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, 2), convolution(coarse, coarse))
            for fine, coarse in levels
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in levels[::-1])
        self.up = nn.ModuleList(convolution(fine, fine) for fine, _ in levels[::-1])
        self.last = nn.Conv2d(WIDTHS[0], 2, 1)

    def forward(self, images):
        levels = [self.first(images)]
        for down in self.down:
            levels.append(down(levels[-1]))
        merged = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            merged = up(levels.pop() + interpolate(narrow(merged), scale_factor=2.0))
        return self.last(merged)


def make_examples(seeds):
    """An array of shape (n, height, width, 8): the fields of each `Example`, side by side."""
    examples = np.empty((len(seeds), *SHAPE, 8), np.uint8)
    for row, seed in zip(examples, tqdm(seeds, "Scenes"), strict=True):
        row[:] = np.dstack(make_example(seed))
    return examples


def loss_of(network, batch):
    images = torch.from_numpy(network_input(batch[..., :3], batch[..., 3:6]))
    with torch.autocast("cpu", torch.bfloat16):
        logits = network(images.contiguous(memory_format=torch.channels_last)).float()
    person, spoiled = torch.from_numpy(batch[..., 6:] / np.float32(255)).unbind(-1)
    is_spoiled = (spoiled / (person + 1e-6)).clamp(0, 1)
    outline = binary_cross_entropy_with_logits(logits[:, 0], person)
    return outline + 0.3 * binary_cross_entropy_with_logits(logits[:, 1], is_spoiled, person)


def train(network, examples, n_steps, rng):
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, n_steps, pct_start=0.05)
    for step in (progress := trange(n_steps, desc="Training", mininterval=20)):
        batch = examples[rng.integers(len(examples), size=BATCH_SIZE)]
        loss = loss_of(network, batch[:, :, ::-1] if step % 2 else batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)


def export(network, file):
    any_size = {2: "height", 3: "width"}
    torch.onnx.export(
        network.eval(),
        torch.zeros(1, 9, *SHAPE),
        file,
        input_names=["images"],
        output_names=["logits"],
        dynamic_axes={"images": any_size, "logits": any_size},
        opset_version=13,
        dynamo=False,
    )


def main():
    torch.manual_seed(0)
    network = UNet().to(memory_format=torch.channels_last)
    train(network, make_examples(range(N_EXAMPLES)), N_STEPS, np.random.default_rng(0))
    export(network, WEIGHTS)


if __name__ == "__main__":
    main()
