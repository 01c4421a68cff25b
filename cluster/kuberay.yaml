# A sweep as a RayJob, for KubeRay 1.6 or later. Set the image; docs/clusters.md has the commands.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: distrcpi-results
spec:
  accessModes: [ReadWriteOnce]  # only the driver writes, and it runs on the head
  resources:
    requests: {storage: 10Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: distrcpi
spec:
  entrypoint: distrcpi sweep /input/grid.toml --out /results/grid --ray auto
  backoffLimit: 2  # a retry gets a new cluster, and resumes from the volume
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token  # the operator makes the token and gives it to each pod
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # leaves the head to the driver
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: ray-head
              image: &image YOUR-REGISTRY/distrcpi:latest
              resources:
                requests: &head {cpu: "2", memory: 8Gi}
                limits: *head
              volumeMounts:
                - {name: input, mountPath: /input}
                - {name: results, mountPath: /results}
          volumes:
            - name: input
              configMap: {name: distrcpi-input}
            - name: results
              persistentVolumeClaim: {claimName: distrcpi-results}
    workerGroupSpecs:
      - groupName: workers
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray-worker
                image: *image
                resources:
                  requests: &worker {cpu: "8", memory: 16Gi}
                  limits: *worker
