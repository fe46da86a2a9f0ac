"""Trains the U-Net with Horovod, which may have been built for any MPI."""

import horovod.torch as hvd
import torch
from unet import UNet, device_for, train

hvd.init()
torch.manual_seed(0)
model = UNet().to(device_for(hvd.local_rank()))
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
optimizer = hvd.DistributedOptimizer(torch.optim.Adam(model.parameters(), lr=0.03), model.named_parameters())
train(model, optimizer, hvd.rank(), hvd.size())
