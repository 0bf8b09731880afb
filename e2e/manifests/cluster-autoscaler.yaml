# A deployment of the kind that was written for Cluster Autoscaler 1.18 and is still running.
# The kind rig changes the image, points it at the scenario's cloud, and adds the scenario's flags.
# Its role cannot patch nodes, and cannot read namespaces, CSI drivers or volume attachments.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cluster-autoscaler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [update]}
  - {apiGroups: [""], resources: [endpoints, events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, list, watch]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-priority-expander, cluster-autoscaler-status]
    verbs: [get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: cluster-autoscaler}
  template:
    metadata:
      labels: {app: cluster-autoscaler}
    spec:
      serviceAccountName: cluster-autoscaler
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      securityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
      containers:
        - name: cluster-autoscaler
          image: cluster-autoscaler:v1.18.3
          command:
            - ./cluster-autoscaler
            - --v=4
            - --stderrthreshold=info
            - --cloud-provider=aws
            - --skip-nodes-with-local-storage=false
          resources:
            requests: {cpu: 100m, memory: 300Mi}
            limits: {cpu: 100m, memory: 300Mi}
          livenessProbe:
            httpGet: {path: /health-check, port: 8085}
          securityContext: {readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: roots, mountPath: /etc/ssl/certs/ca-certificates.crt, readOnly: true}
      volumes:
        - name: roots
          hostPath: {path: /etc/ssl/certs/ca-certificates.crt, type: File}
