"""Models that run on this machine. Only the modules that compute import torch."""
