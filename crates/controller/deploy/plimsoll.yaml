# Rendered from the chart by ./render. Replace MY-CLUSTER, MY-REGION and the image.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: plimsoll
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [daemonsets, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
rules:
  # RBAC cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cluster-autoscaler]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get, list, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-priority-expander]
    verbs: [get, list, watch]
---
# The VPC CNI's settings tell how many addresses a Windows node gets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-vpc-cni
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [amazon-vpc-cni]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-vpc-cni
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll-vpc-cni
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: kube-system
---
apiVersion: v1
kind: Service
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
spec:
  selector:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
  ports:
    - name: http
      port: 8085
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll
  namespace: kube-system
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: plimsoll
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: plimsoll
  template:
    metadata:
      labels:
        app.kubernetes.io/name: plimsoll
        app.kubernetes.io/instance: plimsoll
    spec:
      serviceAccountName: plimsoll
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: plimsoll
                    app.kubernetes.io/instance: plimsoll
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: plimsoll
                    app.kubernetes.io/instance: plimsoll
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: plimsoll
          image: localhost/plimsoll:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - --namespace=kube-system
            - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/MY-CLUSTER
            - "--emit-per-nodegroup-metrics"
          env:
            - name: AWS_REGION
              value: MY-REGION
          ports:
            - name: http
              containerPort: 8085
          readinessProbe:
            httpGet: {path: /health-check, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health-check, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            limits:
              memory: 300Mi
            requests:
              cpu: 100m
              memory: 300Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
