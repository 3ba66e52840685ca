# `dsh batch` as an Indexed Job: one pod a shard. A pod that is lost starts again, and does only what has no result yet.
apiVersion: batch/v1
kind: Job
metadata:
  name: dsh-batch
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 5
  podFailurePolicy:
    rules:
      # A bad file of tasks, or results that are all there but not all `completed`: another try would change nothing.
      - action: FailIndex
        onExitCodes: {containerName: dsh, operator: In, values: [2, 3]}
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: dsh
          # Yours: dsh, git, and the tools that the tasks need.
          image: registry.example/dsh-tasks:1
          command: [dsh, batch, /data/tasks.jsonl, --out, /data/results, --jobs, "20", --shard, $(SHARD)/8]
          env:
            - name: SHARD
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
            - name: DSH_HOME
              value: /data/home
            - name: DEEPSEEK_API_KEY
              valueFrom: {secretKeyRef: {name: dsh, key: deepseek}}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes:
        # ReadWriteMany, on a file system that has locks.
        - name: data
          persistentVolumeClaim: {claimName: dsh-data}
