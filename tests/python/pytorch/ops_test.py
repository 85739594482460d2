"""The lowerings that are not torchax's, and the layers that the zoo does not use."""

import pytest
import torch
import torch.nn.functional as F
from parity import Of, assert_matches
from torch import nn


def writes_through_views(x):
    y = (x * 2).transpose(1, 3)
    y[:, 0] = x[:, 0, 0, None, :3].sin()
    y[0, 1:, ::2] *= 3
    y.diagonal(dim1=1, dim2=2).add_(1)
    return y, y[1].square()


def translates(m, x):
    causal = nn.Transformer.generate_square_subsequent_mask(6)
    padding = torch.arange(6) >= torch.tensor([[6], [4], [5]])
    return m.net(x[0], x[1], tgt_mask=causal, src_key_padding_mask=padding)


def aligns(x):
    odds, targets = (
        x[0].transpose(0, 1).log_softmax(2),
        torch.tensor([[1, 1, 2], [3, 0, 0], [4] * 3]),
    )
    return (
        F.ctc_loss(odds, targets, [6, 4, 4], [3, 1, 3], zero_infinity=True),
        F.ctc_loss(odds, targets[0], torch.tensor([6, 2, 5]), torch.tensor([2, 0, 1]), 6, "none"),
    )


def solves(x):
    a = x[0, :, :3, :3] + 4 * torch.eye(3).roll(1, 0)
    return (
        torch.linalg.solve(a, x[1, :, :3]),
        torch.linalg.solve(a[0], x[1, :, :, :3], left=False),
        torch.linalg.solve(a, x[1, :, 0, :3]),
        a.slogdet(),
        a.det() / 64,
    )


@torch.library.custom_op("tests::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return x**3


BAGS = torch.tensor([3, 1, 0, 5, 2, 2, 4, 1])
FUNCTIONS = {
    "max pools": lambda x: (
        F.max_pool2d(x, 3, 2, 1),
        F.max_pool2d(x.round(), 2),  # With ties.
        F.max_pool2d(x, 2, 2, dilation=2, ceil_mode=True),
        F.max_pool3d(x, 2),
        F.adaptive_max_pool2d(x, (3, 4), return_indices=True),
        F.adaptive_max_pool1d(x[0], 1),
    ),
    "average pools": lambda x: (
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        F.avg_pool3d(x, 2),
        F.adaptive_avg_pool2d(x, (3, 4)),
    ),
    "pads": lambda x: [
        F.pad(x, (1, 2, 2, 0), mode) for mode in ("replicate", "reflect", "circular")
    ],
    "resizes": lambda x: [F.interpolate(x, (9, 4), mode=m) for m in ("nearest", "bilinear")],
    "slices": lambda x: (
        x[:, 1:, ::3, -2:],
        x[..., 9:],
        x.flip(1),
        x.unfold(3, 3, 2),
        x.roll(1, 2),
    ),
    "indices": lambda x: (
        x.gather(3, x[:, :2].argsort(3)[..., :2]),
        x.take(torch.tensor([1, 1, 5])),
        x[:, torch.tensor([2, 0, 2])],
        x.masked_scatter(x > 0, x.flip(0)),
        x.topk(2),
    ),
    "distances": lambda x: [torch.cdist(x[0], x[1, :, :4], p) for p in (1, 2, 3, torch.inf)],
    "samples": lambda x: F.grid_sample(x, x[..., :2].tanh(), align_corners=False),
    "windows": lambda x: (
        torch.stft(x.flatten(), 8, window=torch.hann_window(8), return_complex=True).abs(),
        torch.hamming_window(5, periodic=False),
    ),
    "gaussian loss": lambda x: (
        F.gaussian_nll_loss(x[0], x[1], x[0].square(), full=True, eps=0.1),
        F.gaussian_nll_loss(x[0], x[1], x[0, ..., 0].exp(), reduction="none"),
    ),
    "bags": lambda x: (
        F.embedding_bag(BAGS.view(2, 4), x[0, 0], padding_idx=1),
        F.embedding_bag(BAGS, x[0, 1], torch.tensor([0, 2, 2]), mode="max"),
        F.embedding_bag(
            BAGS,
            x[0, 2],
            torch.tensor([0, 3, 8]),
            mode="sum",
            per_sample_weights=x.flatten()[:8],
            include_last_offset=True,
        ),
    ),
    "ctc": aligns,
    "solvers": solves,
    "others": lambda x: (
        cube(x.detach()),
        F.pdist(x[0, 0]),
        x.diagonal(1, -1, -2),
        x.transpose(1, 2).as_strided((4, 3), (2, 7)),
        torch.searchsorted(x[0].sort()[0], x[1], right=True),
        F.embedding(BAGS, x[0, 0].detach().clone(), max_norm=4.0),
    ),
    "writes through views": writes_through_views,
    "integers": lambda x: (x.long() // 2, x.long() % 3, x.long() / 2, torch.arange(1, 2, 0.3)),
    "activations": lambda x: [
        f(x) for f in (F.elu, F.selu, F.mish, F.softplus, F.hardswish, torch.sgn)
    ],
}
LAYERS = {
    "grouped": lambda: nn.Conv2d(3, 6, (2, 3), (2, 1), 1, 2, groups=3),
    "transposed": lambda: nn.ConvTranspose2d(3, 6, 3, (2, 1), 1, 1, groups=3, dilation=2),
    "group norm": lambda: nn.GroupNorm(1, 3),
    "instance norm": lambda: nn.InstanceNorm2d(3, affine=True, track_running_stats=True),
    "spectral norm": lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(7, 3)),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 2, 2)),
    "transformer": lambda: Of(translates, net=nn.Transformer(7, 1, 1, 1, 8, 0, batch_first=True)),
    "lstm": lambda: nn.Sequential(nn.Flatten(2), nn.LSTM(42, 4, bidirectional=True)),
    "gru": lambda: nn.Sequential(nn.Flatten(2), nn.GRU(42, 4)),
}


@pytest.mark.parametrize("name", [*FUNCTIONS, *LAYERS])
def test_matches_pytorch(name):
    torch.manual_seed(0)
    module = LAYERS[name]() if name in LAYERS else Of(lambda _, x: FUNCTIONS[name](x))
    assert_matches(module, (2 * torch.randn(2, 3, 6, 7)).requires_grad_())
