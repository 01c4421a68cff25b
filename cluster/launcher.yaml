# A cluster on AWS for `ray up`. Set the image and the region; docs/clusters.md has the commands.
cluster_name: distrcpi
max_workers: 4

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR-REGISTRY/distrcpi:latest
  container_name: distrcpi

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # leaves the head to the driver
    node_config:
      InstanceType: m6i.large
  worker:
    min_workers: 4
    max_workers: 4
    resources: {}
    node_config:
      InstanceType: c6i.4xlarge

# Ray 2.60 has no auth_mode key, so the token is shipped and switched on explicitly.
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

# The image has everything. Left out, these would default to commands that install packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# A second `ray up` needs the `ray stop`, which reaches only the cluster's own container.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_AUTH_MODE=token ray start --head --port=6379 --include-dashboard=false
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
