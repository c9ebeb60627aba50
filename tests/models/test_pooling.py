import pytest
import torch

from sodlab.models.pooling import pool_by, pool_to


@pytest.mark.parametrize("pool", [pool_by, pool_to])
@pytest.mark.parametrize("size", [(1, 1), (2, 7), (8, 9), (19, 25)])
def test_the_exported_form_takes_the_same_means(monkeypatch, pool, size):
    features = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0))
    expected = [pool(features, count) for count in range(1, 9)]
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close([pool(features, count) for count in range(1, 9)], expected)
