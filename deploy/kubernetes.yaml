# kubectl create secret generic alphafuse --from-literal ALPHAFUSE_API_KEY="$(openssl rand -hex 24)"
# kubectl apply --filename deploy/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: alphafuse
spec:
  selector:
    app.kubernetes.io/name: alphafuse
  ports:
    - { name: grpc, port: 50051, appProtocol: grpc }
    - { name: http, port: 9200, appProtocol: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: alphafuse
spec:
  serviceName: alphafuse
  replicas: 1 # a data directory has one writer; a second pod would hold other data
  selector:
    matchLabels:
      app.kubernetes.io/name: alphafuse
  template:
    metadata:
      labels:
        app.kubernetes.io/name: alphafuse
    spec:
      # Otherwise the Service sets ALPHAFUSE_PORT to a URL, and the server reads that variable as --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: alphafuse
          image: alphafuse # the name under which you pushed the image
          envFrom:
            - secretRef: { name: alphafuse }
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: http, containerPort: 9200 }
          # The ports open once every index is loaded, which after an upgrade can include rebuilding its segments.
          startupProbe:
            grpc: { port: 50051, service: liveness }
            periodSeconds: 5
            failureThreshold: 360
          livenessProbe:
            grpc: { port: 50051, service: liveness }
            timeoutSeconds: 5
          readinessProbe:
            grpc: { port: 50051 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
