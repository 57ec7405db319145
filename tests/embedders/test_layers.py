import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(("size", "dilation"), [((1, 1), 1), ((3, 1), 1), ((3, 1), 3)])
def test_the_product_that_trains_equals_the_convolution_that_is_exported(size, dilation):
    from sre.embedders.network.layers import Convolution

    torch.manual_seed(0)
    layer, x = Convolution(5, 7, size, dilation=dilation).eval(), torch.randn(2, 5, 11, 1)
    exported = layer(x)
    layer.train().norm.eval()
    torch.testing.assert_close(layer(x), exported)
