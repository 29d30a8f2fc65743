# A recorder beside a scheduler that YuniKorn's Helm chart installed in the namespace `yunikorn`.
# Set the image to one that you built from the Dockerfile here.
# `kubectl delete -f` on this file deletes the volume too. To stop recording and keep it, delete only the Deployment.
apiVersion: v1
kind: ServiceAccount
metadata: {name: ykreplay, namespace: yunikorn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ykreplay}
rules:
  - {apiGroups: [""], resources: [pods, nodes, events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ykreplay}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ykreplay}
subjects:
  - {kind: ServiceAccount, name: ykreplay, namespace: yunikorn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ykreplay, namespace: yunikorn}
rules:
  - {apiGroups: [""], resources: [pods, pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [yunikorn-configs, yunikorn-defaults], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ykreplay, namespace: yunikorn}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ykreplay}
subjects:
  - {kind: ServiceAccount, name: ykreplay, namespace: yunikorn}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: ykreplay, namespace: yunikorn}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 50Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ykreplay, namespace: yunikorn}
spec:
  replicas: 1
  strategy: {type: Recreate}  # two recorders would store everything twice
  selector: {matchLabels: {app.kubernetes.io/name: ykreplay}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ykreplay
        # YuniKorn's admission controller overwrites schedulerName on every pod here that lacks this label (1.3 to 1.9).
        # Without it, the recorder would stay Pending just when the scheduler is broken.
        # The chart's Services also select by `component`, so they send this pod no traffic; yours must do the same.
        app: yunikorn
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      serviceAccountName: ykreplay
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # By default the kubelet gives the group access to every file at each mount, and so opens a private database.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: recorder
          image: registry.example/ykreplay:0.2.2
          args:
            - record
            - http://yunikorn-service:9080
            - --in-cluster
            - --keep=30d
            - --listen=0.0.0.0:9464
            - --json
          env:
            - {name: YKREPLAY_DB, value: /data/audit.db}
            - name: YKREPLAY_WEBHOOK
              valueFrom: {secretKeyRef: {name: ykreplay, key: webhook, optional: true}}
          ports:
            - {name: metrics, containerPort: 9464}
          # Allows 30 minutes to start, because after an upgrade the recorder first replays the day's events.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 60
            timeoutSeconds: 30
            failureThreshold: 30
          resources:
            requests: {cpu: 200m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: ykreplay}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: ykreplay
  namespace: yunikorn
  labels: {app.kubernetes.io/name: ykreplay}
spec:
  selector: {app.kubernetes.io/name: ykreplay}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
