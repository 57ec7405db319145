import numpy as np
from numpy.testing import assert_allclose

from sre.core.stats import Stats
from sre.embedders.ipdf import IpdfSettings, train_ipdf
from sre.gmm.mixture import Gmm

C, D, CUTS = 16, 5, 120
RNG = np.random.default_rng(0)
GMM = Gmm(RNG.dirichlet(np.full(C, 5)), RNG.normal(size=(C, D)), RNG.uniform(0.5, 2, (C, D)))
WHO = np.arange(CUTS) % 20
SPEAKERS = np.where(WHO > 0, WHO.astype(str), "")


def draw():
    counts = RNG.uniform(0.5, 9, (CUTS, C)) * RNG.uniform(1, 30, (CUTS, 1))
    counts[3, 2] = 0
    channels = RNG.normal(size=(CUTS, 3)) @ RNG.normal(size=(3, C * D))
    shifts = RNG.normal(size=(20, C * D))[WHO] + channels + RNG.normal(0, 0.2, channels.shape)
    sums = counts[:, :, None] * (GMM.means + shifts.reshape(CUTS, C, D))
    return Stats(np.float32(counts), np.float32(sums))


STATS = draw()


def train(corank, speakers=SPEAKERS):
    shards = [lambda: STATS[:50], lambda: STATS[50:]]
    return train_ipdf(IpdfSettings(corank=corank), GMM, shards, speakers)


def root_weights(weights):
    return np.kron(np.diag(np.sqrt(weights)), np.eye(D))


def literal_kernel(corank):
    """Equations 5 to 7 of the MITLL paper, with every matrix written out."""
    n, F = STATS.counts.astype(float), STATS.sums.astype(float)
    adapted = (F + 0.01 * GMM.means) / (n[:, :, None] + 0.01)
    offsets = (adapted - GMM.means).reshape(CUTS, -1)
    precision = np.diag(1 / GMM.variances.ravel())
    metric = root_weights(GMM.weights) @ np.sqrt(precision)
    scatter, frames = np.zeros((C * D, C * D)), n.sum(axis=1)
    for cut in np.flatnonzero(SPEAKERS):
        same = SPEAKERS[cut] == SPEAKERS
        delta = metric @ (offsets[cut] - np.average(offsets[same], axis=0, weights=frames[same]))
        scatter += frames[cut] * np.outer(delta, delta)
    U = np.linalg.eigh(scatter)[1][:, C * D - corank :]
    Q = np.linalg.inv(metric) @ (np.eye(C * D) - U @ U.T) @ metric
    sides = np.array([root_weights(n[cut] / frames[cut]) @ Q @ offsets[cut] for cut in range(CUTS)])
    return sides @ precision @ sides.T


def test_dot_products_are_the_papers_kernel_with_and_without_nap():
    for corank in (0, 3):
        ipdf = train(corank)
        vectors = ipdf.extract(STATS)
        assert (vectors.shape, vectors.dtype) == ((CUTS, ipdf.dimension), np.float32)
        assert_allclose(vectors @ vectors.T, literal_kernel(corank), atol=1e-3)


def test_corank_falls_to_what_the_labels_support(caplog):
    assert len(train(64, np.full(CUTS, "")).nuisance) == 0
    assert "too few cuts share a speaker" in caplog.text
    nuisance = train(64, np.where(WHO < 2, SPEAKERS, "")).nuisance
    assert_allclose(nuisance @ nuisance.T, np.eye(2), atol=1e-5)


def test_extraction_leaves_its_input_alone_and_survives_no_frames():
    before = STATS.sums.copy()
    ipdf = train(3)
    ipdf.extract(STATS)
    assert np.array_equal(STATS.sums, before)
    assert not ipdf.extract(Stats(STATS.counts[:1] * 0, before[:1] * 0)).any()
