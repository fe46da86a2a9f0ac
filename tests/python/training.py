"""One rank of a job that trains in several ways, each to the weights of one process on the whole batch.

Usage: training.py DEVICE
"""

import contextlib
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

DEVICE = torch.device(sys.argv[1], 0) if sys.argv[1] == "cuda" else torch.device("cpu")
STEPS = 4
BATCH = 24


class Model(nn.Module):
    def __init__(self, seed=0, sparse=False, spare=False):
        super().__init__()
        torch.manual_seed(seed)
        self.words = nn.Embedding(50, 64, sparse=sparse)
        self.layers = nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.Tanh()) for _ in range(12)))
        self.spare = nn.Linear(3, 3) if spare else None
        self.to(DEVICE)

    def forward(self, words):
        hidden = self.words(words)
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return (hidden - 1).square().mean()


def train(model, part=0, parts=1, pieces=1):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    for step in range(STEPS):
        batch = torch.randint(50, (BATCH,), generator=torch.Generator().manual_seed(step)).to(DEVICE)
        optimizer.zero_grad()
        for number, piece in enumerate(batch.chunk(parts)[part].chunk(pieces), 1):
            with model.no_sync() if number < pieces else contextlib.nullcontext():
                (model(piece) / pieces).backward()
        optimizer.step()
    return model


def compare(name, weights, **options):
    expected = list(train(Model(**options)).parameters())
    assert not torch.allclose(expected[1], list(Model(**options).parameters())[1], atol=1e-4)
    assert_close([weight.detach() for weight in weights], [weight.detach() for weight in expected])
    if rank == 0:
        print("passed", name, flush=True)


def ddp(name, pieces=1, hook=None, **options):
    # Small buckets, so that many reductions are under way at once. Rank 0's weights replace the others'.
    model = DistributedDataParallel(
        Model(seed=rank, **options), bucket_cap_mb=0.01, find_unused_parameters="spare" in options
    )
    if hook:
        model.register_comm_hook(None, hook)
    compare(name, train(model, rank, size, pieces).parameters(), **options)


def fully_sharded():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    model, mesh = Model(), init_device_mesh(DEVICE.type, (size,))
    for module in (*model.layers, model):
        fully_shard(module, mesh=mesh)
    compare("fully_shard", [weight.full_tensor() for weight in train(model, rank, size).parameters()])


def fsdp():
    from torch.distributed.fsdp import FullyShardedDataParallel
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    model = FullyShardedDataParallel(
        Model(), auto_wrap_policy=ModuleWrapPolicy([nn.Linear]), device_id=DEVICE
    )
    with FullyShardedDataParallel.summon_full_params(train(model, rank, size)):
        compare("fsdp", model.parameters())


dist.init_process_group("shoal")
rank, size = dist.get_rank(), dist.get_world_size()
ddp("ddp")
ddp("ddp with unused parameters", spare=True)
ddp("ddp with no_sync", pieces=2)
ddp("ddp with sparse gradients", sparse=True)
ddp("ddp with a hook", hook=allreduce_hook)
if torch.__version__ >= "2.6":
    fully_sharded()
if DEVICE.type == "cuda":  # this FSDP takes no other
    fsdp()
dist.destroy_process_group()
