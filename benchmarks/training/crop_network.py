"""Train the network that tells a cropped face from other pictures, and write it into the package.

Install the ``train`` extra, and run ``python -m benchmarks.training.crop_network``. It takes
about twelve minutes of one core.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import fuse_conv_bn_eval
from tqdm import trange

from benchmarks.training.portraits import face_thumbnails, other_thumbnails
from benchmarks.training.train import convolution
from skseqbio.face.crops import WEIGHTS, network_input, stride_of

N_PICTURES, N_CROPS_EACH = 20_000, 4  # Of each of the two kinds.
N_STEPS, BATCH_SIZE = 14_000, 64
WIDTHS = (1, 12, 24, 24, 40, 40, 48)


def make_examples(rng):
    """The network's inputs, and whether each is a face."""
    thumbnails = [
        [draw(rng, N_CROPS_EACH) for draw in (other_thumbnails, face_thumbnails)]
        for _ in trange(N_PICTURES, desc="Pictures", mininterval=20)
    ]
    is_face = np.broadcast_to(np.float32([[0], [1]]), (N_PICTURES, 2, N_CROPS_EACH))
    inputs = network_input(np.reshape(thumbnails, (is_face.size, *thumbnails[0][0][0].shape)))
    return torch.from_numpy(inputs[:, None]), torch.from_numpy(is_face.flatten())


def train(inputs, is_face):
    layers = [convolution(*widths, stride_of(*widths)) for widths in pairwise(WIDTHS)]
    last_shape = nn.Sequential(*layers)(inputs[:2]).shape[2:]
    network = nn.Sequential(*layers, nn.Dropout(0.3), nn.Conv2d(WIDTHS[-1], 1, last_shape))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, N_STEPS, pct_start=0.1)
    for step in (progress := trange(N_STEPS, desc="Training", mininterval=20)):
        chosen = torch.randint(len(inputs), (BATCH_SIZE,))
        batch = inputs[chosen].flip(3) if step % 2 else inputs[chosen]
        # Real faces differ from drawn ones in detail, so no detail may be relied on.
        batch = batch + torch.rand(BATCH_SIZE, 1, 1, 1) * 0.4 * torch.randn_like(batch)
        loss = binary_cross_entropy_with_logits(network(batch).flatten(), is_face[chosen])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return network.eval()


def export(network, file):
    *blocks, _, last = network
    layers = [*(fuse_conv_bn_eval(block[0], block[1]) for block in blocks), last]
    arrays = [array for layer in layers for array in (layer.weight, layer.bias)]
    np.savez_compressed(file, *(array.detach().half().numpy() for array in arrays))


def main():
    torch.manual_seed(0)
    export(train(*make_examples(np.random.default_rng(0))), WEIGHTS)


if __name__ == "__main__":
    main()
