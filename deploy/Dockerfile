# Not yet built or run: see docs/clusters.md. From the repository root:
#   docker build -f deploy/Dockerfile -t REGISTRY/omistrata:0.2.0 .
# PyTorch's Linux wheel brings its own CUDA libraries, so one image serves the head and the GPU workers.
FROM python:3.11-slim

# LightGBM needs libgomp, and KubeRay's probes need wget.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 wget && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /source/
COPY omistrata /source/omistrata
RUN pip install --no-cache-dir /source "ray[default]==2.61.*" && rm -r /source

RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
ENV RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility
