"""Times the backend beside Gloo, in alternating rounds of one job.

torchrun --nproc-per-node 2 python/benchmark.py --device cuda
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from typing import cast

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

Step = Callable[[], object]
SIZES = [4096 * 4**power for power in range(8)]  # to 64 MiB
COLLECTIVES = ("all_reduce", "all_gather", "broadcast", "all_to_all_single")


def collective(name: str, size: int, device: torch.device, group: dist.ProcessGroup) -> Step:
    """`size` is that of the whole result, in bytes. Checks the first result."""
    rank, ranks = group.rank(), group.size()
    given = torch.full((ranks, size // 4 // ranks), rank + 1.0, device=device)
    result = given.clone()
    parts = list(result)
    own = given[0]
    steps: dict[str, Step] = {
        "all_reduce": lambda: dist.all_reduce(result, group=group),
        "all_gather": lambda: dist.all_gather(parts, own, group=group),
        "broadcast": lambda: dist.broadcast(result, 0, group=group),
        "all_to_all_single": lambda: dist.all_to_all_single(result, given, group=group),
    }
    steps[name]()
    rows = torch.arange(1.0, ranks + 1, device=device)[:, None]
    expected = {"all_reduce": rows.sum(), "broadcast": rows[0]}.get(name, rows)
    if not bool((result == expected).all()):
        raise SystemExit(f"{name} of {size} bytes gave a wrong result")
    result.zero_()  # so that repeated sums stay finite
    return steps[name]


def training(device: torch.device, group: dist.ProcessGroup) -> Step:
    """A step of DDP on four transformer layers, with 12.6 million weights."""
    layer = nn.TransformerEncoderLayer(512, 8, dropout=0, batch_first=True)
    model = DistributedDataParallel(nn.TransformerEncoder(layer, 4).to(device), process_group=group)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn((32, 128, 512) if device.type == "cuda" else (2, 32, 512), device=device)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def seconds_each(step: Step, repeats: int, device: torch.device) -> float:
    """On the slowest rank, until the device has finished too."""
    finish: Step = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    finish()
    dist.barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    finish()
    seconds = torch.tensor((time.perf_counter() - start) / repeats)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return seconds.item()


def medians(steps: list[Step], device: torch.device, rounds: int, budget: float) -> Iterator[float]:
    repeats = [max(1, round(budget / seconds_each(step, 2, device))) for step in steps]
    times = [
        [seconds_each(*pair, device) for pair in zip(steps, repeats, strict=True)] for _ in range(rounds)
    ]
    return map(statistics.median, zip(*times, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--budget-ms", type=float, default=20, help="for one case in one round")
    options = parser.parse_args()
    device = options.device

    dist.init_process_group("shoal")
    groups = [cast(dist.ProcessGroup, dist.new_group(backend=name)) for name in ("shoal", "gloo")]

    def show(line: str) -> None:
        if dist.get_rank() == 0:
            print(line, flush=True)

    def compare(label: str, steps: list[Step], budget_ms: float) -> float:
        ours, gloo = medians(steps, device, options.rounds, budget_ms / 1e3)
        show(f"{label:<28}{ours * 1e6:>12.1f}{gloo * 1e6:>12.1f}{gloo / ours:>9.2f}x")
        return gloo / ours

    show(f"{'Microseconds':<28}{'Shoal':>12}{'Gloo':>12}")
    for name in COLLECTIVES:
        ratios = [
            compare(f"{name} {size}", [collective(name, size, device, g) for g in groups], options.budget_ms)
            for size in SIZES
        ]
        show(f"{name + ', geometric mean':<52}{statistics.geometric_mean(ratios):>9.2f}x")
    compare("A training step", [training(device, group) for group in groups], 10 * options.budget_ms)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
