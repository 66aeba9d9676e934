# A namespace for cells, and the least that the kubernetes executor needs in it.
# Keep other workloads out: whoever holds this role can run commands in any pod of the namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: toolpen-cells
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: toolpen-executor
  namespace: toolpen-cells
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  # To find a job's pod, and to relabel one in the check of the NetworkPolicy.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  # A WebSocket is opened with GET, and newer API servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/attach, pods/exec]
    verbs: [get, create]
  # To say why a pod was not admitted or scheduled.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: toolpen-cells
  namespace: toolpen-cells
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: toolpen
      app.kubernetes.io/component: cell
  policyTypes: [Ingress, Egress]
---
# The two pods of the check must be able to talk at first, also where the cluster denies by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: toolpen-probes
  namespace: toolpen-cells
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: toolpen
      app.kubernetes.io/component: probe
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/managed-by: toolpen
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/managed-by: toolpen
