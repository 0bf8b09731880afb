# What the Helm chart of Cluster Autoscaler 1.36 grants beyond the 1.18-era role beside this file,
# less its custom resources. Like that role, it cannot patch or delete nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler-chart}
rules:
  - {apiGroups: [""], resources: [configmaps, namespaces, podtemplates], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csistoragecapacities, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler-chart}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler-chart}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: kube-system}]
