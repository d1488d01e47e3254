# One server on SQLite. Build the image from deploy/Dockerfile, and name it in kustomization.yaml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: watchkeep
  namespace: watchkeep
spec:
  serviceName: watchkeep
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: watchkeep}
  template:
    metadata:
      labels: {app.kubernetes.io/name: watchkeep}
    spec:
      serviceAccountName: watchkeep
      # Otherwise the Service below would set WATCHKEEP_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        # Changing the group of every file at each start would open the signing key to it.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watchkeep
          image: watchkeep
          ports:
            - {name: http, containerPort: 8787}
          # The webhook URLs that routes name as env:NAME.
          envFrom:
            - secretRef: {name: watchkeep, optional: true}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            # An upgrade rebuilds the store's tables before the server listens.
            initialDelaySeconds: 600
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: watchkeep
  namespace: watchkeep
spec:
  selector: {app.kubernetes.io/name: watchkeep}
  ports:
    - {name: http, port: 8787, targetPort: http}
