"""Trains the U-Net with DistributedDataParallel. Nothing of Shoal's is imported."""

import os

import torch
import torch.distributed as dist
from unet import UNet, device_for, train

dist.init_process_group("shoal")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(UNet().to(device_for(int(os.environ["LOCAL_RANK"]))))
train(model, torch.optim.Adam(model.parameters(), lr=0.03), dist.get_rank(), dist.get_world_size())
dist.destroy_process_group()
