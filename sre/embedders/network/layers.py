"""Our network, in PyTorch. Only training imports this: a trained one is a pair of ONNX graphs.

A frame depends only on its neighbours, and pooling is a sum. So long audio runs in blocks, and
overlapping windows share their frames.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

DILATIONS = (1, 2, 3)
STRIDE = 4  # features to a frame
REACH = 14  # frames on each side that one depends on, at most


class Convolution(nn.Module):
    """With batch normalisation, over (batch, channels, time, bands)."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: tuple[int, int] = (1, 1),
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self.size, self.stride, self.dilation = size, stride, (dilation, 1)
        self.padding = dilation * (size[0] // 2), size[1] // 2
        # A matrix, since that is all that the Muon optimiser takes.
        self.weight = nn.Parameter(torch.empty(outputs, size[0] * size[1] * inputs))
        nn.init.kaiming_normal_(self.weight)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.size[1] == 1 and self.stride == (1, 1):
            return self.norm(self._as_product(x))
        kernel = self.weight.view(len(self.weight), *self.size, -1).permute(0, 3, 1, 2)
        return self.norm(
            functional.conv2d(x, kernel, None, self.stride, self.padding, self.dilation)
        )

    def _as_product(self, x: Tensor) -> Tensor:
        """The same over time alone. On a processor its gradients take half the time."""
        rows, frames, step = x.permute(0, 2, 3, 1), x.shape[2], self.dilation[0]
        if self.size[0] > 1:
            padded = functional.pad(rows, (0, 0, 0, 0, self.padding[0], self.padding[0]))
            rows = torch.cat([padded.narrow(1, it * step, frames) for it in range(self.size[0])], 3)
        return functional.linear(rows, self.weight).permute(0, 3, 1, 2)


class Block(nn.Module):
    """Two convolutions, added to their input."""

    def __init__(self, first: Convolution, second: Convolution) -> None:
        super().__init__()
        self.first, self.second = first, second
        nn.init.constant_(second.norm.weight, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x).relu_()


class Frames(nn.Module):
    """(batch, frames, bands) to each fourth frame's weights and weighted moments of its units."""

    def __init__(self, bands: int, channels: int, width: int, units: int) -> None:
        super().__init__()
        narrow, wide, square = channels // 2, 3 * channels // 2, (3, 3)
        self.spectral = nn.Sequential(
            Convolution(1, narrow, (5, 5), stride=(2, 2)),
            nn.ReLU(inplace=True),
            Convolution(narrow, channels, square, stride=(1, 2)),
            nn.ReLU(inplace=True),
            Convolution(channels, channels, square, stride=(2, 1)),
            nn.ReLU(inplace=True),
            Block(Convolution(channels, channels, square), Convolution(channels, channels, square)),
            Convolution(channels, wide, square, stride=(1, 2)),
            nn.ReLU(inplace=True),
            Block(Convolution(wide, wide, square), Convolution(wide, wide, square)),
        )
        self.merge = Convolution(wide * -(-bands // 8), width)
        self.temporal = nn.ModuleList(
            Block(Convolution(width, width, (3, 1), dilation=it), Convolution(width, width))
            for it in DILATIONS
        )
        self.units = Convolution(width, units)
        self.attention = nn.Sequential(nn.Conv2d(width, 64, 1), nn.Tanh(), nn.Conv2d(64, units, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Three of (batch, frames / 4, units)."""
        x = features[:, None].contiguous(memory_format=torch.channels_last)
        x = self.spectral(x).permute(0, 2, 3, 1).flatten(2)
        x = self.merge(x[:, :, None].permute(0, 3, 1, 2)).relu_()
        for block in self.temporal:
            x = block(x)
        units, weights = (
            it.permute(0, 2, 3, 1).flatten(2)
            for it in (self.units(x).relu_(), self.attention(x).sigmoid())
        )
        weighted = weights * units
        return weights, weighted, weighted * units


class Head(nn.Module):
    """Sums of those over some frames, each (batch, units), to (batch, dimension) vectors."""

    def __init__(self, units: int, dimension: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.BatchNorm1d(2 * units),
            nn.Linear(2 * units, dimension, bias=False),
            nn.BatchNorm1d(dimension, affine=False),
        )

    def forward(self, weights: Tensor, first: Tensor, second: Tensor) -> Tensor:
        weights = weights + 1e-4
        mean = first / weights
        deviation = ((second / weights - mean * mean).clamp(min=0) + 1e-3).sqrt()
        return self.layers(torch.cat([mean, deviation], dim=1))
