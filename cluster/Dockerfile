# The image for kuberay.yaml and launcher.yaml. From the repository's root:
#
#   docker build -f cluster/Dockerfile -t distrcpi .
FROM python:3.14-slim

# KubeRay's health checks use wget. The cluster launcher uses rsync and ssh.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

# Keep equal to rayVersion in kuberay.yaml. KubeRay submits jobs through ray[default]; the launcher's head needs boto3.
ARG RAY_VERSION=2.61.0
COPY pyproject.toml README.md LICENSE /src/
COPY distrcpi /src/distrcpi
RUN pip install --no-cache-dir "/src[gym]" "ray[default]==${RAY_VERSION}" boto3

RUN useradd --create-home --uid 1000 ray
USER 1000
# The launcher reads HOME from the image to learn where to mount the token.
ENV HOME=/home/ray
WORKDIR /home/ray

# `ray start` probes cloud metadata addresses unless this file exists.
RUN echo '{}' > ray_bootstrap_config.yaml && mkdir -m 700 .ray

# The token itself is given at run time. The URL stops the ping that Ray sends even with statistics off.
ENV RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled:// \
    NUMBA_CACHE_DIR=/tmp/numba \
    NUMBA_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1
