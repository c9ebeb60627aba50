"""What `sodlab profile` counts, on the GPU."""

import pytest
import torch
import torch.nn.functional as F

from sodlab.profiling.arithmetic import count_arithmetic
from sodlab.profiling.memory import peak_allocation

MIB = 2**20


@pytest.mark.gpu
@torch.no_grad()
def test_a_gpu_has_the_macs_and_the_peak_of_a_cpu():
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    query = torch.ones(2, 3, 16, 8, device=device)
    attention = count_arithmetic(lambda: F.scaled_dot_product_attention(query, query, query))
    assert attention == (2 * (2 * 3 * 16 * 16 * 8), {})
    assert peak_allocation(lambda: torch.empty(MIB // 4, device=device), device) == MIB
