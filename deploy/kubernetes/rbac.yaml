# All that watchkeep may do in a cluster: it reads, and it reads no Secret.
# To limit it to some namespaces, bind this role with a RoleBinding in each, and connect with --option namespaces=A,B.
apiVersion: v1
kind: Namespace
metadata:
  name: watchkeep
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: watchkeep
  namespace: watchkeep
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: watchkeep
rules:
  # The graph
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services, nodes, namespaces]
    verbs: [get, list]
  # What changed
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
  # The evidence
  - apiGroups: [""]
    resources: [pods, events, resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: watchkeep
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: watchkeep
subjects:
  - kind: ServiceAccount
    name: watchkeep
    namespace: watchkeep
