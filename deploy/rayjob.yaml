# A KubeRay job with GPU workers that scale from zero. Not yet run on Kubernetes: see docs/clusters.md.
# Replace REGISTRY and BUCKET. The secret `omistrata` holds the S3 credentials. It needs KubeRay 1.6 or newer.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: omistrata
spec:
  entrypoint: omistrata run s3://BUCKET/study.yaml --out s3://BUCKET/run --ray-address auto
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # a retry resumes from the bucket
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
        - name: submitter
          image: &image REGISTRY/omistrata:0.2.0
          envFrom: &secrets
            - secretRef: {name: omistrata}
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # the operator makes a token, and gives it to every container and to itself
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 300
      envFrom: *secrets
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # the head runs the driver, and no jobs
      template:
        spec:
          containers:
            - name: head
              image: *image
              envFrom: *secrets
              resources:
                requests: {cpu: "4", memory: 32Gi}
                limits: {cpu: "4", memory: 32Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                envFrom: *secrets
                resources:
                  requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}
