# What SENTINEL needs in one namespace. Replace `shop` with yours, then `kubectl apply -f` it.
# Only the executor should hold the credential of sentinel-writer.
apiVersion: v1
kind: ServiceAccount
metadata: {name: sentinel-reader, namespace: shop}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sentinel-writer, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sentinel-reader, namespace: shop}
rules:
  # Add secrets to have a missing Secret diagnosed. SENTINEL asks only for their names, but
  # Kubernetes cannot grant names without values.
  - apiGroups: [""]
    resources: [pods, pods/log, events, services, endpoints, configmaps, serviceaccounts,
                resourcequotas, persistentvolumeclaims]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets, controllerrevisions]
    verbs: [get, list]
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sentinel-reader}
rules:
  # A node's Events are kept outside your namespace.
  - {apiGroups: [""], resources: [nodes, persistentvolumes, events], verbs: [get, list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sentinel-writer, namespace: shop}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sentinel-reader, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sentinel-reader}
subjects: [{kind: ServiceAccount, name: sentinel-reader, namespace: shop}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sentinel-reader-shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sentinel-reader}
subjects: [{kind: ServiceAccount, name: sentinel-reader, namespace: shop}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sentinel-writer, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sentinel-writer}
subjects: [{kind: ServiceAccount, name: sentinel-writer, namespace: shop}]
