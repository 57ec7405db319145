"""Momentum whose steps are made orthogonal: the Muon optimiser (Jordan and others, 2024).

PyTorch's own always works in bfloat16, which is thirty times slower where that is emulated.
"""

from collections import defaultdict

import torch
from torch import Tensor

MOMENTUM = 0.95
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # of odd powers; it draws singular values toward 1
ITERATIONS = 5
STEP_SIZE = 0.2  # the root mean square of a step of AdamW, so that one learning rate suits both


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        alike = defaultdict(list)
        for matrix in group["params"]:
            alike[matrix.shape].append(matrix)
        for shape, matrices in alike.items():
            gradients = torch.stack([it.grad for it in matrices])
            velocity = self.state[matrices[0]].setdefault("velocity", torch.zeros_like(gradients))
            velocity.lerp_(gradients, 1 - MOMENTUM)
            steps = orthogonal(gradients.lerp_(velocity, MOMENTUM).to(self.dtype))
            for matrix, step in zip(matrices, steps, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(step, alpha=group["lr"] * STEP_SIZE * max(shape) ** 0.5)


def orthogonal(matrices: Tensor) -> Tensor:
    """(count, rows, columns) with the same singular vectors, and singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonal(matrices.mT).mT
    first, third, fifth = POLYNOMIAL
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=third, alpha=fifth), x, beta=first)
    return x
