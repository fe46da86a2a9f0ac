"""A small 3D U-Net that learns to find a ball in a noisy volume, and the loop that trains it."""

import torch
from torch import Tensor, nn

SIDE = 16
BATCH = 4  # on each rank
STEPS = 40


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, outputs, 3, padding=1), nn.GroupNorm(2, outputs), nn.ReLU())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = block(1, 4)
        self.coarse = nn.Sequential(nn.MaxPool3d(2), block(4, 8), block(8, 8), nn.ConvTranspose3d(8, 4, 2, 2))
        self.merge = nn.Sequential(block(8, 4), nn.Conv3d(4, 1, 1))

    def forward(self, volumes: Tensor) -> Tensor:
        fine = self.fine(volumes)
        logits: Tensor = self.merge(torch.cat([fine, self.coarse(fine)], 1))
        return logits


def balls(seed: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """A batch of volumes, and which of their voxels lie in the ball."""
    generator = torch.Generator().manual_seed(seed)
    axis = torch.linspace(0, 1, SIDE)
    centres = 0.3 + 0.4 * torch.rand(BATCH, 3, generator=generator)
    distances = torch.cdist(centres, torch.cartesian_prod(axis, axis, axis))
    inside = (distances < 0.3).float().view(BATCH, 1, SIDE, SIDE, SIDE)
    return (inside + 0.5 * torch.randn(inside.shape, generator=generator)).to(device), inside.to(device)


def device_for(local_rank: int) -> torch.device:
    """Ranks share GPUs if there are too few."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(local_rank % torch.cuda.device_count())
    return torch.device("cuda")


def train(model: nn.Module, optimizer: torch.optim.Optimizer, rank: int, size: int) -> None:
    device = next(model.parameters()).device
    loss = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(4.0, device=device))  # the ball is small
    for step in range(STEPS):
        volumes, inside = balls(1 + step * size + rank, device)
        optimizer.zero_grad()
        loss(model(volumes), inside).backward()
        optimizer.step()

    volumes, inside = balls(0, device)
    with torch.no_grad():
        found = model(volumes) > 0
        dice = 2 * (found * inside).sum() / (found.sum() + inside.sum())
        weights = sum(weight.abs().sum() for weight in model.parameters())
    print(f"rank {rank} of {size} on {device.type}: Dice score {dice:.2f}, sum of weights {weights:.4f}")
