"""What `sodlab profile` finds of a network. `docs/formats.md` gives the format."""

from typing import Annotated

from pydantic import BaseModel, Field

Milliseconds = Annotated[float, Field(ge=0)]


class Conditions(BaseModel, frozen=True):
    """What must be equal for two latencies, or two peaks of memory, to be compared.

    Attributes:
        machine: A digest of the host's name, which tells machines of one make apart.
        device: `cpu`, `cuda` or `mps`.
        hardware: The name of that processor.
        threads: How many torch had on the CPU.
        batch_size: The images in a pass.
        precision: As Lightning names it.
        torch: Its version.
    """

    machine: str
    device: str
    hardware: str
    threads: int
    batch_size: int
    precision: str
    torch: str

    def __str__(self) -> str:
        threads = f" with {self.threads} thread{'s' * (self.threads > 1)}" * (self.device == "cpu")
        return (
            f"{self.hardware}{threads} (machine {self.machine}), batch {self.batch_size}, "
            f"precision {self.precision}, torch {self.torch}"
        )


class Profile(BaseModel, frozen=True):
    """The cost of a forward pass without gradients.

    Attributes:
        size: The input's height and width.
        parameters: Those of the network, frozen or not.
        macs: The multiply-accumulates of one image's convolutions, matrix products and attention.
        plain_macs: The same if every `EnlargingConv` enlarged first, where that differs.
        uncounted: The other operators with real arithmetic, each with its number of calls.
        latency_ms: The median time of a pass over a whole batch.
        latency_quartiles_ms: The first and the third.
        passes: How many were timed.
        peak_memory_bytes: The most that tensors took at once, with the weights and the input.
            Apple's MPS does not tell.
        conditions: Of the latency and the memory.
    """

    size: tuple[int, int]
    parameters: int
    macs: int
    plain_macs: int | None
    uncounted: dict[str, int]
    latency_ms: Milliseconds
    latency_quartiles_ms: tuple[Milliseconds, Milliseconds]
    passes: int
    peak_memory_bytes: int | None
    conditions: Conditions

    @property
    def size_text(self) -> str:
        """The width and the height, as in `400×300`."""
        return f"{self.size[1]}×{self.size[0]}"
