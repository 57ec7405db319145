import pytest

torch = pytest.importorskip("torch")


def test_it_steps_as_the_optimiser_of_pytorch_does():
    from sre.embedders.network.muon import Muon

    generator, shapes = torch.Generator().manual_seed(0), [(6, 20), (6, 20), (30, 8)]
    ours = [torch.randn(shape, generator=generator) for shape in shapes]
    start, theirs = [it.clone() for it in ours], [it.clone() for it in ours]
    optimisers = (
        Muon(ours, 0.1, torch.float32),
        torch.optim.Muon(theirs, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn(one.shape, generator=generator)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.1
            optimiser.step()
    for before, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - before).norm()  # theirs is in bfloat16
