"""Saves one of spandrel's networks, and prints how many levels its traced graph is from it.

It is a program of its own, so that no other test meets torchvision.
"""

import sys

import numpy as np
import skimage.data
import torch
from spandrel.architectures.Compact import Compact

from edge.compress.teachers.given import open_model
from edge.compress.teachers.traced import signature_of, traced_network
from edge.nets.model import Model
from edge.nets.reference import reference

net, photo = Compact(num_feat=8, num_conv=1, upscale=2), skimage.data.coffee()[100:164, 200:264]
torch.save({"params": net.state_dict()}, sys.argv[1])
model = open_model(sys.argv[1]).restore
traced = reference(Model(traced_network(model, signature_of(model), 64, 64)))
wanted = net(torch.from_numpy(photo).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0)
print(np.abs(traced(photo) - wanted.detach().clamp(0, 1).numpy() * 255).max())
