# Serves a pack's tools over MCP at http://toolpen.toolpen/mcp, with its cells in the namespace of cells.yaml.
# Put your own in place of the three names at registry.example, apply this, and then make the token:
#   kubectl --namespace toolpen create secret generic toolpen --from-literal token="$(openssl rand -hex 24)"
apiVersion: v1
kind: Namespace
metadata:
  name: toolpen
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: toolpen
  namespace: toolpen
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: toolpen-serve
  namespace: toolpen-cells
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: toolpen-executor
subjects:
  - kind: ServiceAccount
    name: toolpen
    namespace: toolpen
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolpen
  namespace: toolpen
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: toolpen
  template:
    metadata:
      labels:
        app.kubernetes.io/name: toolpen
    spec:
      serviceAccountName: toolpen
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: serve
          # Any image in which toolpen is installed with its `kubernetes` and `mcp` extras.
          image: registry.example/team/toolpen:1
          command: [python3, -m, toolpen, serve]
          # Grant what the pack asks for here, such as --allow-network, or --secret=NAME with NAME under `env`.
          args:
            - registry.example/team/pack:1.0
            - --executor=kubernetes
            - --http=0.0.0.0:8000
            - --token-file=/etc/toolpen/token
          env:
            - name: TOOLPEN_KUBERNETES_NAMESPACE
              value: toolpen-cells
            # The server pushes the image for its check of the NetworkPolicy here.
            - name: TOOLPEN_KUBERNETES_REPOSITORY
              value: registry.example/team/toolpen-cells
            - name: TOOLPEN_CACHE_DIR
              value: /tmp/cache
            # For a registry that needs a login, add a Docker config.json to the secret.
            - name: DOCKER_CONFIG
              value: /etc/toolpen
          ports:
            - name: http
              containerPort: 8000
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: secret
              mountPath: /etc/toolpen
              readOnly: true
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: secret
          secret:
            secretName: toolpen
        - name: scratch
          emptyDir:
            sizeLimit: 4Gi
---
apiVersion: v1
kind: Service
metadata:
  name: toolpen
  namespace: toolpen
spec:
  selector:
    app.kubernetes.io/name: toolpen
  ports:
    - port: 80
      targetPort: http
