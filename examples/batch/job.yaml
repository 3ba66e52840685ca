# Runs `dsh batch` as an Indexed Job, with one pod per shard. A lost pod starts again, and runs only the tasks that have
# no result yet.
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
      # Exit code 2 means a bad task file, and 3 that every task has a result but not all are `completed`. A retry would
      # change neither.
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
          # Use your own image, with dsh, git, and the tools that the tasks need.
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
        # The volume must be ReadWriteMany, on a file system that supports locks.
        - name: data
          persistentVolumeClaim: {claimName: dsh-data}
